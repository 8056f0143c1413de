import java.util.HashMap;

/** Methods and objects that a trace could get wrong. */
public class Traced {
    /** The JDK has many classes of this name, and makes instances of them first. */
    static class Node {
        Node next;
    }

    /** Its loop comes back to pc 0. */
    static void countDown(int n, char letter) {
        while (n > 0) n--;
    }

    static synchronized void countDownLocked(int n, char letter) {
        while (n > 0) n--;
    }

    static void unused() {}

    public static void main(String[] args) {
        countDown(2, 'x');
        countDownLocked(2, 'x');
        Object made = new Node();
        made = new Node[7];
        made = new long[2_000_000];
        made = new HashMap<>().put("key", "value");
        System.gc();
    }
}
