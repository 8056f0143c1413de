import java.lang.management.ManagementFactory;

/** Makes a hundred million objects that never leave their method. */
public class Escape {
    record Pair(int left, int right) {}

    public static void main(String[] arguments) {
        long sum = 0;
        for (int i = 0; i < 100_000_000; i++) {
            Pair pair = new Pair(i, 1);
            sum += pair.left() + pair.right();
        }
        long bytes = ((com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean()).getCurrentThreadAllocatedBytes();
        System.out.println("sum " + sum + ", whole bytes allocated for each pair: " + bytes / 100_000_000);
    }
}
