// since: 25
// flags: -Djdk.virtualThreadScheduler.parallelism=2 -Djdk.virtualThreadScheduler.maxPoolSize=2
import java.util.*;
import java.util.concurrent.*;

/** With two carriers, each part would deadlock if a monitor pinned its virtual thread. */
public class VirtualMonitors {
    static final ScopedValue<Integer> NUMBER = ScopedValue.newInstance();
    static final Object lock = new Object();
    static int count, turn;

    interface Task {
        void run(int number) throws Exception;
    }

    static void inThreads(int threads, Task task) throws Exception {
        var results = new ArrayList<Future<?>>();
        try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = threads - 1; i >= 0; i--) {
                int number = i;
                results.add(executor.submit(() -> ScopedValue.where(NUMBER, number).call(() -> {
                    task.run(number);
                    if (NUMBER.get() != number) throw new AssertionError();
                    return null;
                })));
            }
        }
        for (var result : results) result.get();
    }

    static synchronized void addSlowly() {
        synchronized (VirtualMonitors.class) {
            int seen = count;
            Thread.yield();
            count = seen + 1;
        }
    }

    static void enter() {
        synchronized (lock) {
            count = 0;
        }
    }

    static class Pinning {
        static {
            enter();
        }
    }

    static class AlsoPinning {
        static {
            enter();
        }
    }

    /** The first in the queue needs a carrier, and the two behind it hold both. */
    static void pinnedWaitersAreNotStranded() throws Exception {
        var threads = new ArrayList<Thread>();
        synchronized (lock) {
            for (Runnable task : List.<Runnable>of(VirtualMonitors::enter, Pinning::new, AlsoPinning::new)) {
                threads.add(Thread.startVirtualThread(task));
                while (threads.getLast().getState() != Thread.State.BLOCKED) Thread.sleep(1);
            }
        }
        for (var thread : threads) thread.join();
    }

    public static void main(String[] args) throws Exception {
        pinnedWaitersAreNotStranded();
        inThreads(50, number -> {
            for (int i = 0; i < 400; i++) addSlowly();
        });
        System.out.println("count " + count);

        inThreads(200, number -> {
            synchronized (lock) {
                while (turn != number) lock.wait(number % 2);
                turn++;
                lock.notifyAll();
            }
        });
        System.out.println("turns " + turn);

        var waiter = Thread.startVirtualThread(() -> {
            synchronized (lock) {
                try {
                    lock.wait();
                } catch (InterruptedException e) {
                    System.out.println("interrupted, holding " + Thread.holdsLock(lock) + ", flag " + Thread.interrupted());
                }
            }
        });
        while (waiter.getState() != Thread.State.WAITING) Thread.sleep(1);
        synchronized (lock) {
            waiter.interrupt();
            while (waiter.getState() != Thread.State.BLOCKED) Thread.sleep(1);
            var dump = java.nio.file.Files.createTempDirectory("dump").resolve("threads");
            var bean = com.sun.management.HotSpotDiagnosticMXBean.class;
            java.lang.management.ManagementFactory.getPlatformMXBean(bean)
                    .dumpThreads(dump.toString(), com.sun.management.HotSpotDiagnosticMXBean.ThreadDumpFormat.TEXT_PLAIN);
            var text = java.nio.file.Files.readString(dump);
            System.out.println(text.contains("virtual BLOCKED") + " " + text.contains("- locked <java.lang.Object@"));
            java.nio.file.Files.delete(dump);
            java.nio.file.Files.delete(dump.getParent());
        }
        waiter.join();
    }
}
