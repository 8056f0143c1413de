package management;

import static support.Show.await;
import static support.Show.show;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadInfo;
import java.util.Arrays;
import java.util.concurrent.Phaser;
import java.util.concurrent.locks.ReentrantLock;

/** Thread states, the locks that threads hold and want, deadlocks, and what threads have used. */
public class ThreadBeans {
    static final com.sun.management.ThreadMXBean BEAN = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    static final Phaser BOTH_HOLD = new Phaser(2);
    static final StringBuilder MONITOR = new StringBuilder();
    static final ReentrantLock LOCK = new ReentrantLock();
    static Object sink;

    static void monitorThenLock() {
        synchronized (MONITOR) {
            BOTH_HOLD.arriveAndAwaitAdvance();
            LOCK.lock();
        }
    }

    static void lockThenMonitor() {
        LOCK.lock();
        BOTH_HOLD.arriveAndAwaitAdvance();
        synchronized (MONITOR) {
            LOCK.unlock();
        }
    }

    static Thread daemon(String name, Runnable body) {
        Thread thread = new Thread(body, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    public static void main(String[] arguments) throws Exception {
        show("no deadlock", BEAN::findDeadlockedThreads);
        Thread first = daemon("first", ThreadBeans::monitorThenLock);
        Thread second = daemon("second", ThreadBeans::lockThenMonitor);
        await(() -> BEAN.findDeadlockedThreads() != null);
        show("monitors alone", BEAN::findMonitorDeadlockedThreads);
        show("deadlocked", () -> BEAN.findDeadlockedThreads().length);
        for (ThreadInfo info : BEAN.getThreadInfo(new long[] {first.getId(), second.getId()}, true, true)) {
            System.out.println(info.getThreadName() + " " + info.getThreadState() + " on " + info.getLockInfo().getClassName()
                    + " of " + info.getLockOwnerName());
            Arrays.stream(info.getLockedMonitors()).forEach(it -> System.out.println("  " + it.getClassName() + " in " + it.getLockedStackFrame().getMethodName()));
            Arrays.stream(info.getLockedSynchronizers()).forEach(it -> System.out.println("  " + it.getClassName()));
        }
        show("depth", () -> BEAN.getThreadInfo(first.getId(), 2).getStackTrace().length);
        show("unknown", () -> BEAN.getThreadInfo(1_000_000) + " " + BEAN.getThreadCpuTime(1_000_000));
        show("all", () -> Arrays.stream(BEAN.dumpAllThreads(false, false)).anyMatch(it -> it.getThreadName().equals("main")));
        show("counts", () -> BEAN.getDaemonThreadCount() >= 2 && BEAN.getPeakThreadCount() >= BEAN.getThreadCount());
        show("time", () -> BEAN.getCurrentThreadCpuTime() > 0 && BEAN.getThreadCpuTime(first.getId()) > 0);
        long before = BEAN.getCurrentThreadAllocatedBytes();
        sink = new byte[3 << 20];
        show("allocated", () -> BEAN.getCurrentThreadAllocatedBytes() - before >> 20);
    }
}
