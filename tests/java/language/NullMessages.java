package language;

/** A NullPointerException says what failed and what was null, unless the program made it or hidden code threw it. */
public class NullMessages {
    static NullMessages shared;
    NullMessages next;
    long wide;
    int[][][][][][] deep = new int[1][1][1][1][1][];

    static NullMessages none(String text, Object[] rest, StringBuilder other) {
        return null;
    }

    static void show(Runnable failing) {
        try {
            failing.run();
        } catch (NullPointerException e) {
            System.out.println(e.getMessage());
        }
    }

    public static void main(String[] args) {
        NullMessages one = new NullMessages();
        show(() -> shared.next = one);
        show(() -> one.next.wide += 2L);
        show(() -> one.deep[0][0][0][0][args.length][0] = 1);
        show(() -> one.deep[args.length * 2][0][0][0][0][0]++);
        show(() -> none("", args, null).toString());
        show(() -> (args.length > 0 ? one : shared).hashCode());
        show(() -> {
            for (NullMessages at = one; ; at = at.next) {
                synchronized (at) {
                    at.wide++;
                }
            }
        });
        show(() -> {
            throw (RuntimeException) (Object) shared;
        });
        show(() -> {
            throw new NullPointerException();
        });
        show(() -> ((java.util.function.Consumer<String>) String::length).accept(null));
    }
}
