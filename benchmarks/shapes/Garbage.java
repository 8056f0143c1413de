/** Nothing survives, so a pause costs only its roots, and only eden needs memory. */
public class Garbage extends Bench {
    private final long[][] recent = new long[64][];

    /** Allocates about 80 bytes so many times. */
    final long churn(int count) {
        long sum = 0;
        for (int i = 0; i < count; i++) {
            long[] fresh = new long[1 + (i & 15)];
            fresh[0] = i;
            long[] replaced = recent[i & 63];
            recent[i & 63] = fresh;
            sum += replaced == null ? 0 : replaced[0];
            meter.work(2);
        }
        return sum;
    }

    @Override
    long run() throws Exception {
        return churn(scaled(60_000_000));
    }

    public static void main(String[] args) throws Exception {
        new Garbage().launch(args);
    }
}
