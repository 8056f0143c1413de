import java.util.function.LongSupplier;

/** Classes come and go with their loaders, a thousand being alive at a time. */
public final class Unloading extends Garbage {
    @Override
    long run() throws Exception {
        Plugins plugins = new Plugins();
        LongSupplier[] alive = new LongSupplier[scaled(1_000)];
        long sum = 0;
        for (int i = 0; i < 60 * alive.length; i++) {
            LongSupplier plugin = plugins.load();
            alive[rng.below(alive.length)] = plugin;
            sum = mix(sum, plugin.getAsLong() + churn(150));
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        new Unloading().launch(args);
    }
}
