package language;

import static support.Show.await;
import static support.Show.outcome;
import static support.Show.show;

import java.util.ArrayDeque;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import support.Show;

/** Monitors, parking, interrupts and the visibility of writes. */
public class Threads {
    static final int EACH = 5_000;
    static int guarded;
    static int locked;
    static volatile boolean stop;

    static Thread start(Show.Effect body) {
        Thread thread = new Thread(() -> {
            try {
                body.run();
            } catch (Throwable thrown) {
                System.out.println("  ended by " + thrown.getClass().getName());
            }
        });
        thread.start();
        return thread;
    }

    static void together(Show.Effect... bodies) throws InterruptedException {
        for (Thread thread : java.util.Arrays.stream(bodies).map(Threads::start).toList()) {
            thread.join();
        }
    }

    static void interrupt(String label, Thread.State state, Show.Effect body) throws Exception {
        System.out.println(label);
        Thread thread = start(body);
        await(() -> thread.getState() == state);
        thread.interrupt();
        thread.join();
    }

    public static void main(String[] arguments) throws Exception {
        Object monitor = new Object();
        ReentrantLock lock = new ReentrantLock();
        AtomicLong atomic = new AtomicLong();
        ConcurrentHashMap<Integer, Integer> map = new ConcurrentHashMap<>();
        Show.Effect count = () -> {
            for (int i = 0; i < EACH; i++) {
                synchronized (monitor) {
                    guarded++;
                }
                lock.lock();
                locked++;
                lock.unlock();
                atomic.incrementAndGet();
                map.merge(i % 500, 1, Integer::sum);
            }
        };
        together(count, count, count, count);
        show("counts", () -> guarded + " " + locked + " " + atomic + " " + map.reduceValues(Long.MAX_VALUE, Integer::sum));

        ArrayDeque<Integer> box = new ArrayDeque<>();
        Show.Effect produce = () -> {
            for (int i = 0; i < 500; i++) {
                synchronized (box) {
                    while (box.size() == 2) box.wait();
                    box.add(i);
                    box.notifyAll();
                }
            }
        };
        Show.Effect consume = () -> {
            for (int i = 0; i < 500; i++) {
                synchronized (box) {
                    while (box.isEmpty()) box.wait();
                    atomic.addAndGet(box.remove());
                    box.notifyAll();
                }
            }
        };
        together(produce, consume, produce, consume);
        show("handed over", atomic::get);

        together(() -> { while (!stop) {} }, () -> { Thread.sleep(50); System.gc(); stop = true; });
        interrupt("sleep", Thread.State.TIMED_WAITING, () -> Thread.sleep(1_000_000));
        interrupt("wait", Thread.State.WAITING, () -> { synchronized (monitor) { monitor.wait(); } });
        interrupt("park", Thread.State.WAITING, () -> { while (!Thread.interrupted()) LockSupport.park(); });
        outcome("start twice", () -> start(() -> {}).start());
    }
}
