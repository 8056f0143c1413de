// flags: -XX:CompileThresholdScaling=0.05
package compiler;

import java.util.stream.IntStream;

/** No wake-up is lost when a monitor is contended for the first time just as compiled code frees it. */
public class Contention {
    static final int THREADS = 4, VISITS = 12;

    static final class Counter {
        int count;

        synchronized void add(boolean lingers) {
            int before = count;
            if (lingers) {
                Thread.yield();
            }
            count = before + 1;
        }

        synchronized void awaitAll() throws InterruptedException {
            notifyAll();
            while (count < THREADS * VISITS) {
                wait();
            }
        }
    }

    static void visit(Counter[] counters) {
        for (int index = 0; index < counters.length; index++) {
            for (int visit = 0; visit < VISITS; visit++) {
                counters[index].add((index + visit) % 29 == 0);
            }
            try {
                if (index % 4 == 0) {
                    counters[index].awaitAll();
                }
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
        }
    }

    public static void main(String[] args) throws InterruptedException {
        Counter[] counters = IntStream.range(0, 1200).mapToObj(i -> new Counter()).toArray(Counter[]::new);
        Thread[] threads = IntStream.range(0, THREADS).mapToObj(i -> new Thread(() -> visit(counters))).toArray(Thread[]::new);
        for (Thread thread : threads) {
            thread.start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
        System.out.println(IntStream.range(0, counters.length).map(i -> counters[i].count).summaryStatistics());
    }
}
