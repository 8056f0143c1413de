import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;

/** Thousands of threads wait some frames deep, and a few at a time wake to allocate a little. */
public final class ManyThreads extends Garbage {
    private static final int DEPTH = 30;

    private final Semaphore turns = new Semaphore(0);
    private volatile boolean isOver;

    private int serve(int depth, CountDownLatch ready) {
        int[] local = {depth};
        if (depth > 0) {
            return serve(depth - 1, ready) + local[0];
        }
        ready.countDown();
        while (!isOver) {
            turns.acquireUninterruptibly();
            local = new int[local.length % 64 + 1];
        }
        return local.length;
    }

    @Override
    long run() throws InterruptedException {
        Thread[] threads = new Thread[scaled(2_000)];
        CountDownLatch ready = new CountDownLatch(threads.length);
        for (int i = 0; i < threads.length; i++) {
            threads[i] = new Thread(() -> serve(DEPTH, ready));
            threads[i].start();
        }
        ready.await();
        meter.resume();
        long sum = 0;
        for (int round = 0; round < 300; round++) {
            turns.release(8);
            sum = mix(sum, churn(scaled(100_000)));
        }
        isOver = true;
        turns.release(threads.length);
        for (Thread thread : threads) {
            thread.join();
        }
        meter.resume();
        return sum;
    }

    public static void main(String[] args) throws Exception {
        new ManyThreads().launch(args);
    }
}
