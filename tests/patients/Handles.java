// flags: -XX:+UseSerialGC -Xms64m -Xmx64m -Xmn20m
// cause: finalizers

/** Each handle is dropped at once, but waits for its finalizer with its buffer. */
public class Handles {
    static volatile int closed;

    static final class Handle {
        final byte[] buffer;

        Handle(byte[] buffer) {
            this.buffer = buffer;
        }

        @Override
        @SuppressWarnings("deprecation")
        protected void finalize() {
            closed++;
        }
    }

    public static void main(String[] args) {
        for (int opened = 0; opened < 400_000; opened++) {
            new Handle(new byte[2_000]); // guilty
            if (opened % 1_000 == 0) System.runFinalization();
        }
    }
}
