import java.util.function.LongSupplier;

/** Young pauses with nothing to copy should cost no more beside a large old generation and many classes. */
public final class Ballast extends Garbage {
    @Override
    long run() throws Exception {
        Plugins plugins = new Plugins();
        LongSupplier[] classes = new LongSupplier[scaled(20_000)];
        Object[][] rows = new Object[classes.length][];
        for (int i = 0; i < classes.length; i++) {
            classes[i] = plugins.load();
            rows[i] = new Object[60];
            for (int n = 0; n < rows[i].length; n++) {
                rows[i][n] = new long[28];
            }
            meter.work(512);
        }
        System.gc();
        long sum = churn(scaled(120_000_000));
        for (int i = 0; i < classes.length; i++) {
            sum = mix(sum, classes[i].getAsLong() + rows[i].length);
            meter.work(64);
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        new Ballast().launch(args);
    }
}
