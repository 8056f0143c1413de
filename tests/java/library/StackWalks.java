package library;

import java.util.Iterator;
import java.util.List;

/** A walk shows the same frames however far it goes, and whatever walks begin inside it. */
public class StackWalks {
    static final StackWalker WALKER = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE);

    static void even(int depth, Runnable bottom) {
        if (depth == 0) bottom.run();
        else odd(depth - 1, bottom);
    }

    static void odd(int depth, Runnable bottom) {
        even(depth, bottom);
    }

    static String initials(Iterator<StackWalker.StackFrame> frames) {
        StringBuilder initials = new StringBuilder();
        frames.forEachRemaining(frame -> initials.append(frame.getMethodName().charAt(0)));
        return initials.toString();
    }

    public static void main(String[] arguments) {
        for (int depth : List.of(0, 5, 6, 7, 8, 40)) {
            even(depth, () -> {
                System.out.println(WALKER.getCallerClass() + " " + WALKER.walk(frames -> initials(frames.iterator())));
                System.out.println((String) WALKER.walk(outer -> WALKER.walk(inner -> {
                    long own = inner.filter(frame -> frame.getDeclaringClass() == StackWalks.class).count();
                    return own + " " + initials(outer.iterator());
                })));
            });
        }
    }
}
