// since: 21
import java.lang.ref.WeakReference;
import java.util.Arrays;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.LockSupport;

/** A deep virtual thread is thawed a piece at a time, and nothing shows it. */
public class DeepThreads {
    static class Step {
        int bonus() {
            return 1;
        }
    }

    static class LateStep extends Step {
        int bonus() {
            return 2;
        }
    }

    static volatile Step step = new Step();
    static volatile boolean isReleased;

    static <T> T virtually(Callable<T> work) throws Exception {
        var task = new FutureTask<>(work);
        Thread.startVirtualThread(task);
        return task.get();
    }

    static <T> T under(int depth, Callable<T> work) throws Exception {
        if (depth > 0) return under(depth - 1, work);
        Thread.yield();
        return work.call();
    }

    /** Results of each kind cross the edges of pieces, and so do calls with arguments on the stack. */
    static double mixed(int depth, long a, double b, String c, float d, int e, long f, int[] g) {
        if (depth % 97 == 0) Thread.yield();
        return depth == 0 ? b : text(depth - 1, a + 1, b + 0.5, c).length() + a + b + d + e + f + g[0] + step.bonus();
    }

    static String text(int depth, long a, double b, String c) {
        int[] own = {depth};
        double below = mixed(depth, a, b, c, depth, -depth, a << 20, own);
        if (depth % 53 == 0) Thread.yield();
        return c + (long) below % 1000 + own[0];
    }

    static int catching(int depth) {
        if (depth == 0) {
            Thread.yield();
            throw new IllegalStateException("0");
        }
        if (depth % 200 != 0) return catching(depth - 1) + 1;
        try {
            return catching(depth - 1);
        } catch (IllegalStateException e) {
            Thread.yield();
            if (depth < 800) throw new IllegalStateException(e.getMessage() + depth);
            return e.getMessage().length();
        }
    }

    static int locking(int depth, Object outer) {
        Object own = new Object();
        synchronized (own) {
            Thread.yield();
            return (depth == 0 ? 0 : locking(depth - 1, own)) + (Thread.holdsLock(outer) ? 1 : 0);
        }
    }

    static int summing(int depth, Runnable bottom) {
        if (depth > 0) return summing(depth - 1, bottom) + step.bonus();
        Thread.yield();
        bottom.run();
        Thread.yield();
        return 0;
    }

    /** On HotSpot this fills the heap, so the last line of the output is not from there. */
    static void endless() {
        Thread.yield();
        endless();
    }

    static long depthIn(StackTraceElement[] trace) {
        return Arrays.stream(trace).filter(it -> it.getMethodName().equals("under")).count();
    }

    static void seenFromOutside(Runnable waiting) throws Exception {
        var arrived = new CountDownLatch(1);
        isReleased = false;
        Thread deep = Thread.startVirtualThread(new FutureTask<>(() -> under(700, () -> {
            arrived.countDown();
            while (!isReleased) waiting.run();
            return null;
        })));
        arrived.await();
        System.out.println("from outside " + depthIn(deep.getStackTrace()));
        isReleased = true;
        LockSupport.unpark(deep);
        deep.join();
    }

    static WeakReference<Object> holding(int depth) throws Exception {
        Object held = new Object();
        WeakReference<Object> weak = depth == 0 ? new WeakReference<>(held) : holding(depth - 1);
        Thread.yield();
        java.lang.ref.Reference.reachabilityFence(held);
        return weak;
    }

    public static void main(String[] arguments) throws Exception {
        long sum = 0;
        for (int round = 0; round < 40; round++) {
            int depth = 600 + round;
            sum += virtually(() -> (long) mixed(depth, 1, 2, "c", 3, 4, 5, new int[1]) + catching(1000) + locking(300, ""));
            sum += virtually(() -> under(depth, () -> summing(depth, () -> {})));
        }
        System.out.println("sum " + sum);
        System.out.println("trace " + virtually(() -> under(900, () -> depthIn(new Error().getStackTrace()))));
        System.out.println("walked " + virtually(() -> under(1500, () -> StackWalker.getInstance()
                .walk(frames -> frames.filter(it -> it.getMethodName().equals("under")).count()))));
        seenFromOutside(Thread::onSpinWait);
        seenFromOutside(LockSupport::park);
        // The frozen frames were compiled on the assumption that no such class exists.
        System.out.println("overridden " + virtually(() -> summing(1000, () -> step = Late.make())));
        System.out.println("dropped " + virtually(() -> {
            var weak = holding(500);
            System.gc();
            return weak.get() == null;
        }));
        System.out.println("overflow " + virtually(() -> {
            try {
                endless();
                return false;
            } catch (StackOverflowError e) {
                return true;
            }
        }));
    }

    static class Late {
        static Step make() {
            try {
                return (Step) Class.forName("DeepThreads$LateStep").getDeclaredConstructor().newInstance();
            } catch (ReflectiveOperationException e) {
                throw new AssertionError(e);
            }
        }
    }
}
