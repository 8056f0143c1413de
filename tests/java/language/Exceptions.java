package language;

import static support.Show.effect;
import static support.Show.outcome;
import static support.Show.show;

import java.util.Arrays;

/** The exceptions that instructions throw, their messages and their stack traces, also once the code is hot. */
public class Exceptions {
    Exceptions next;
    int[][] rows = new int[1][];
    static Object text = "text";

    static int recurse(int depth) {
        return recurse(depth + 1) + 1;
    }

    static int inner(int[] values, int index) {
        return values[index];
    }

    static int outer(int[] values, int index) {
        synchronized (values) {
            return inner(values, index);
        }
    }

    @SuppressWarnings("finally")
    static String overridden() {
        try {
            throw new IllegalStateException();
        } finally {
            return "finally wins";
        }
    }

    public static void main(String[] arguments) {
        Exceptions one = new Exceptions();
        int zero = arguments.length;
        show("divide", () -> 1L / zero);
        show("index", () -> one.rows[zero - 1]);
        show("negative size", () -> new long[2][zero - 3]);
        show("cast", () -> (Integer) text);
        show("store", () -> ((Object[]) new Integer[1])[0] = text);
        show("null field", () -> one.next.next);
        show("null array", () -> one.rows[zero][1] = 2);
        show("null receiver", () -> one.next.toString());
        show("null length", () -> one.rows[0].length);
        show("explicit null", () -> { throw new NullPointerException(); });
        effect("monitor", () -> one.notify());
        effect("copy range", () -> System.arraycopy(new int[2], 1, new int[2], 0, 2));
        effect("copy types", () -> System.arraycopy(new int[2], 0, new long[2], 0, 2));
        outcome("huge array", () -> text = new long[Integer.MAX_VALUE - 8]);
        show("finally", Exceptions::overridden);
        for (int i = 0; i < 3; i++) {
            outcome("overflow", () -> recurse(0));
        }

        int[] values = {1, 2, 3};
        int sum = 0;
        try {
            for (int i = 0; ; i++) {
                sum += outer(values, i < 50_000 ? i % 3 : 3);
            }
        } catch (ArrayIndexOutOfBoundsException e) {
            System.out.println(sum + " " + Thread.holdsLock(values) + " " + Arrays.toString(e.getStackTrace()));
        }
    }
}
