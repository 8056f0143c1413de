import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.locks.LockSupport;

/** Threads, monitors and parking; and virtual threads, where the class library has them. */
final class Concurrency {
    private static final Object LOCK = new Object();
    private static long counter;

    static void register() throws Exception {
        ThreadLocal<String> local = ThreadLocal.withInitial(() -> "value");
        Operation.each("ThreadLocal.get", i -> local.get().length());
        Operation.each("Thread.holdsLock", i -> Thread.holdsLock(LOCK) ? 1 : 0);
        Operation.each("unpark and park", i -> {
            LockSupport.unpark(Thread.currentThread());
            LockSupport.park();
            return 1;
        });
        Operation.each("notify nobody", i -> {
            synchronized (LOCK) {
                LOCK.notifyAll();
                return 1;
            }
        });
        registerFor("thread", Thread::new);
        if (Runtime.version().feature() >= 21) {
            Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
            var virtual = (ThreadFactory) Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
            registerFor("virtual thread", virtual);
            for (int depth : new int[] {2, 50, 1000}) {
                Operation.add("virtual thread: yield under " + depth + " frames", times -> together(virtual, 1, _lane ->
                        Services.at(depth, _i -> {
                            for (int i = 0; i < times; i++) {
                                Thread.yield();
                            }
                            return times;
                        })));
            }
        }
    }

    private static void registerFor(String sort, ThreadFactory factory) {
        Operation.each(sort + ": start and join", i -> together(factory, 1, lane -> lane));
        Operation.add(sort + ": contend for a monitor", times -> together(factory, 4, lane -> {
            for (int i = lane; i < times; i += 4) {
                synchronized (LOCK) {
                    counter++;
                }
            }
            return counter;
        }));
        Operation.add(sort + ": wait and notify", times -> {
            counter = 0;
            return together(factory, 2, lane -> takeTurns(lane, times));
        });
        Operation.add(sort + ": hand over", times -> {
            SynchronousQueue<Object> queue = new SynchronousQueue<>();
            return together(factory, 2, lane -> {
                for (int i = 0; i < times; i++) {
                    if (lane == 0) {
                        queue.put(LOCK);
                    } else {
                        queue.take();
                    }
                }
                return times;
            });
        });
    }

    private static long takeTurns(int lane, int times) throws InterruptedException {
        for (int turn = lane; turn < times; turn += 2) {
            synchronized (LOCK) {
                while (counter != turn) {
                    LOCK.wait();
                }
                counter++;
                LOCK.notify();
            }
        }
        return counter;
    }

    private static long together(ThreadFactory factory, int count, Operation.Step work) throws InterruptedException {
        Thread[] threads = new Thread[count];
        for (int i = 0; i < count; i++) {
            int lane = i;
            threads[i] = factory.newThread(() -> {
                try {
                    Services.sink = work.run(lane);
                } catch (Throwable e) {
                    e.printStackTrace();
                    System.exit(1);
                }
            });
            threads[i].start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
        return count;
    }
}
