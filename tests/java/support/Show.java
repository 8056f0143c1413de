package support;

import java.util.Arrays;

/** Prints what an action gives or throws, so that a test's expected output can hold either. */
public final class Show {
    public interface Action {
        Object run() throws Throwable;
    }

    public interface Effect {
        void run() throws Throwable;
    }

    private Show() {}

    /** With the message of an exception. */
    public static void show(String label, Action action) {
        String result;
        try {
            String wrapped = Arrays.deepToString(new Object[] {action.run()});
            result = wrapped.substring(1, wrapped.length() - 1);
        } catch (Throwable thrown) {
            result = thrown.toString();
        }
        System.out.println(label + ": " + result);
    }

    public static void effect(String label, Effect effect) {
        show(label, () -> {
            effect.run();
            return "done";
        });
    }

    /** Without the message, where the specification leaves that to the VM. */
    public static void outcome(String label, Effect effect) {
        show(label, () -> {
            try {
                effect.run();
                return "done";
            } catch (Throwable thrown) {
                return thrown.getClass().getName();
            }
        });
    }

    /** Waits for something that another thread, or a collection, will bring about. */
    public static void await(java.util.concurrent.Callable<Boolean> condition) throws Exception {
        while (!condition.call()) {
            Thread.sleep(2);
        }
    }
}
