import java.util.concurrent.CountDownLatch;

/** A million finalizable objects die together, and the program waits until each has been finalized. */
public final class Finalizers extends Garbage {
    private static final class Mortal {
        private final CountDownLatch finalized;

        Mortal(CountDownLatch finalized) {
            this.finalized = finalized;
        }

        @Override
        @SuppressWarnings({"deprecation", "removal"})
        protected void finalize() {
            finalized.countDown();
        }
    }

    private long liveAndDie(int count, CountDownLatch finalized) {
        Mortal[] mortals = new Mortal[count];
        for (int i = 0; i < count; i++) {
            mortals[i] = new Mortal(finalized);
            meter.work(8);
        }
        return churn(count) + mortals.length;
    }

    @Override
    long run() throws InterruptedException {
        long sum = 0;
        for (int round = 0; round < 3; round++) {
            int count = scaled(1_000_000);
            CountDownLatch finalized = new CountDownLatch(count);
            sum = mix(sum, liveAndDie(count, finalized));
            System.gc();
            meter.read();
            finalized.await();
            meter.resume();
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        new Finalizers().launch(args);
    }
}
