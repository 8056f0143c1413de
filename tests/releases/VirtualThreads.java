// since: 21
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.*;

/** Frames survive being frozen, collected around and thawed on another carrier. */
public class VirtualThreads {
    static long descend(int depth, long sum, double half, int[] cell) {
        if (depth == 0) {
            Thread.yield();
            return sum;
        }
        var own = new StringBuilder().append(depth);
        long below = descend(depth - 1, sum + depth, half / 2, cell);
        if (depth % 16 == 0) LockSupport.parkNanos(1);
        cell[0] += Integer.parseInt(own.toString());
        return below + (half > 0 ? 1 : 0);
    }

    static void framesKeepTheirValues() throws Exception {
        var total = new LongAdder();
        try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < 2000; i++) {
                int depth = i % 64;
                executor.submit(() -> {
                    int[] cell = {0};
                    total.add(descend(depth, 0, 1e30, cell) + cell[0]);
                });
                if (i % 500 == 0) System.gc();
            }
        }
        System.out.println("total " + total);
    }

    static void valuesAreHandedOn() throws Exception {
        var first = new SynchronousQueue<Integer>();
        var last = first;
        for (int i = 0; i < 5000; i++) {
            SynchronousQueue<Integer> from = last, to = last = new SynchronousQueue<>();
            Thread.startVirtualThread(() -> {
                try {
                    to.put(from.take() + 1);
                } catch (InterruptedException e) {
                    throw new AssertionError(e);
                }
            });
        }
        first.put(0);
        System.out.println("handed on " + last.take());
    }

    static void sleeper() {
        try {
            Thread.sleep(Duration.ofDays(1));
        } catch (InterruptedException e) {
            var trace = e.getStackTrace();
            System.out.println("interrupted; outermost " + trace[trace.length - 1].getClassName());
        }
    }

    static void aParkedThreadHasATrace() throws Exception {
        var thread = Thread.ofVirtual().name("sleeper").start(VirtualThreads::sleeper);
        while (thread.getState() != Thread.State.TIMED_WAITING) Thread.sleep(1);
        System.gc();
        System.out.println(Arrays.stream(thread.getStackTrace()).filter(it -> it.getModuleName() == null).toList());
        System.out.println("innermost " + thread.getStackTrace()[0].getMethodName());
        thread.interrupt();
        thread.join();
    }

    static void aCarrierShowsItsOwnFrames() throws Exception {
        var stage = new AtomicInteger();
        var thread = Thread.startVirtualThread(() -> {
            synchronized (stage) {
                for (stage.set(1); stage.get() == 1; ) Thread.onSpinWait();
            }
        });
        while (stage.get() == 0) Thread.sleep(1);
        for (var info : java.lang.management.ManagementFactory.getThreadMXBean().dumpAllThreads(true, false)) {
            if (info.getLockOwnerId() != thread.threadId()) continue;
            var top = info.getStackTrace()[0];
            System.out.println("carrier " + info.getThreadState() + " " + info.getLockInfo().getClassName() + " "
                    + top.getClassName() + "." + top.getMethodName() + " " + info.getLockedMonitors().length);
        }
        stage.set(2);
        thread.join();
    }

    static class Initialized {
        static {
            LockSupport.parkNanos(1_000_000);
            System.out.println("parked while pinned, in a virtual thread: " + Thread.currentThread().isVirtual());
        }
    }

    static void exceptionsCrossYields() {
        try {
            try {
                Thread.yield();
                throw new IllegalStateException("thrown after a yield");
            } finally {
                Thread.yield();
            }
        } catch (IllegalStateException e) {
            System.out.println(e.getMessage() + " " + StackWalker.getInstance().walk(s -> s.map(f -> f.getMethodName()).toList()));
        }
        new Initialized();
    }

    public static void main(String[] args) throws Exception {
        framesKeepTheirValues();
        valuesAreHandedOn();
        aParkedThreadHasATrace();
        aCarrierShowsItsOwnFrames();
        Thread.startVirtualThread(VirtualThreads::exceptionsCrossYields).join();
    }
}
