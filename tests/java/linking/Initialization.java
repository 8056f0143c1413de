package linking;

import static support.Show.outcome;
import static support.Show.show;

import java.util.concurrent.CountDownLatch;

/** Classes are initialised once, on first use, in the order of JVMS 5.5. */
public class Initialization {
    static int note(String text) {
        System.out.println("  " + text);
        return 1;
    }

    interface Plain {
        int VALUE = note("Plain");
    }

    interface WithDefault {
        int OTHER = note("WithDefault");

        default void act() {}
    }

    static class Parent {
        static int inherited = note("Parent");
    }

    static class Child extends Parent implements Plain, WithDefault {
        static final int CONSTANT = 7;
        static int own = note("Child");
    }

    static class Hen {
        static int value = Egg.value + 1;
    }

    static class Egg {
        static int value = Hen.value + 10;
    }

    static class Fails {
        static int value = 1 / (note("Fails") - 1);
    }

        static class Doomed {
        static int value = Integer.parseInt("doomed");
    }

    static class Heir extends Doomed {}

    static String causeOfFailure() {
        try {
            return new Heir().toString();
        } catch (LinkageError error) {
            return error.getCause().getClass().getName();
        }
    }

    static final CountDownLatch STARTED = new CountDownLatch(1);

    static class Slow {
        static int value;

        static {
            STARTED.countDown();
            java.util.concurrent.locks.LockSupport.parkNanos(50_000_000);
            value = 42;
        }
    }

    public static void main(String[] arguments) throws Exception {
        show("constant", () -> Child.CONSTANT);
        show("array and literal", () -> new Child[1].length + " " + Child.class.getSimpleName());
        show("inherited field", () -> Child.inherited);
        show("own field", () -> Child.own);
        show("interface field", () -> Child.VALUE);
        show("cycle", () -> Hen.value + " " + Egg.value);
        outcome("failure", () -> Fails.value++);
        outcome("after failure", () -> Fails.value++);
                show("superclass fails", () -> causeOfFailure() + " " + causeOfFailure());
        new Thread(() -> new Slow()).start();
        STARTED.await();
        show("another thread waits", () -> Slow.value);
    }
}
