import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/** Takes the VM to one of its limits: {@code Limits threads|exhaust|terminate|fill AMOUNT}. */
public class Limits {
    public static void main(String[] arguments) throws Exception {
        int amount = Integer.parseInt(arguments[1]);
        switch (arguments[0]) {
            case "threads" -> threads(amount);
            case "exhaust" -> exhaust(amount);
            case "terminate" -> terminate(amount);
            case "fill" -> fill(amount);
            default -> throw new IllegalArgumentException(arguments[0]);
        }
        System.out.println("done");
    }

    /** All are alive at once, and each holds an object across a collection. */
    static void threads(int count) throws InterruptedException {
        CountDownLatch started = new CountDownLatch(count);
        CountDownLatch collected = new CountDownLatch(1);
        CountDownLatch intact = new CountDownLatch(count);
        for (int i = 0; i < count; i++) {
            int number = i;
            new Thread(() -> {
                int[] own = {number};
                started.countDown();
                try {
                    collected.await();
                } catch (InterruptedException e) {
                    return;
                }
                if (own[0] == number) {
                    intact.countDown();
                }
            }).start();
        }
        started.await();
        System.gc();
        collected.countDown();
        intact.await();
    }

    static void exhaust(int times) {
        for (int caught = 0; caught < times; ) {
            try {
                for (List<Object> hoard = new ArrayList<>(); ; ) {
                    hoard.add(new long[16 << caught % 12]);
                }
            } catch (OutOfMemoryError e) {
                caught++;
            }
        }
    }

    /** The VM is in a pause nearly all the time, so that is where the signal finds it. */
    static void terminate(int megabytes) throws Exception {
        Object[] list = fill(megabytes);
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook " + list.length)));
        new ProcessBuilder("sh", "-c", "sleep 1; kill " + ProcessHandle.current().pid()).start();
        while (true) {
            System.gc();
        }
    }

    static Object[] fill(int megabytes) {
        int count = megabytes * 1024;
        Object[] list = null;
        for (int i = 0; i < count; i++) {
            int[] payload = new int[246];
            payload[245] = i;
            list = new Object[] {list, payload};
        }
        System.gc();
        for (Object[] node = list; node != null; node = (Object[]) node[0]) {
            if (((int[]) node[1])[245] != --count) {
                throw new AssertionError("node " + count + " is damaged");
            }
        }
        return list;
    }
}
