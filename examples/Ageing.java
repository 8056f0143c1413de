import java.util.ArrayList;
import java.util.List;

/** Keeps one {@code Point} among so many kilobytes of other live data, while garbage drives minor collections. */
public class Ageing {
    static class Point {
        int x;
        long stamp;
        Point next;
    }

    static Object garbage;

    public static void main(String[] arguments) {
        List<Object> kept = new ArrayList<>();
        for (int i = Integer.parseInt(arguments[0]); i > 0; i--) {
            kept.add(new byte[1000]);
        }
        kept.add(new Object[] {new Object[] {new Point()}});
        for (int i = 0; i < 30_000; i++) {
            garbage = new byte[1000];
        }
        kept.clear();
        System.gc();
    }
}
