/** One huge array of references, with young objects stored all over it. */
public final class HugeArray extends Garbage {
    @Override
    long run() {
        long[][] table = new long[scaled(40_000_000)][];
        long sum = 0;
        for (int round = 0; round < 200; round++) {
            for (int n = scaled(10_000); n > 0; n--) {
                int slot = rng.below(table.length);
                sum = mix(sum, table[slot] == null ? 0 : table[slot][0]);
                table[slot] = new long[] {sum};
                meter.work(16);
            }
            sum = mix(sum, churn(scaled(100_000)));
            if (round % 100 == 99) {
                System.gc();
            }
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        new HugeArray().launch(args);
    }
}
