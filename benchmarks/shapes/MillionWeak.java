import java.lang.ref.WeakReference;

/** A million weak references stay reachable while their referents die and are replaced. */
public final class MillionWeak extends Garbage {
    @Override
    long run() {
        long[][] held = new long[scaled(500_000)][];
        WeakReference<?>[] references = new WeakReference<?>[2 * held.length];
        long sum = 0;
        for (int round = 0; round < 8; round++) {
            for (int i = 0; i < references.length; i++) {
                long[] referent = {rng.nextLong()};
                references[i] = new WeakReference<>(referent);
                if (i < held.length) {
                    held[i] = referent;
                }
                meter.work(4);
            }
            sum = mix(sum, churn(references.length));
            for (int i = 0; i < held.length; i++) {
                sum = mix(sum, references[i].get() == held[i] ? held[i][0] : 0);
                meter.work(2);
            }
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        new MillionWeak().launch(args);
    }
}
