package natives;

import static support.Show.effect;
import static support.Show.outcome;
import static support.Show.show;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;

/** The whole of JNI, from the library in {@code Jni.c}. */
public class Jni {
    static class Base {
        String who() {
            return "base";
        }
    }

    static class Derived extends Base {
        @Override
        String who() {
            return "derived";
        }
    }

    static class Defined {}

    boolean z;
    byte b;
    char c;
    short s;
    int i;
    long j;
    float f;
    double d;
    Object l;
    static long shared = 1;

    Jni() {}

    Jni(int i, double d) {
        this.i = i;
        this.d = d;
    }

    static String many(boolean z, byte b, char c, short s, int i, long j, float f, double d, Object l,
            double d2, double d3, double d4, double d5, double d6, double d7, float f2, int i2) {
        return z + " " + b + " " + c + " " + s + " " + i + " " + j + " " + f + " " + d + " " + l + " " + (d2 + d3 + d4 + d5 + d6 + d7) + " " + f2 + " " + i2;
    }

    static void fail() {
        throw new IllegalStateException("from Java");
    }

    static String threadName() {
        return Thread.currentThread().getName() + " " + Thread.currentThread().isDaemon();
    }

    static native String[] relay(boolean z, byte b, char c, short s, int i, long j, float f, double d, Object l,
            double d2, double d3, double d4, double d5, double d6, double d7, float f2, int i2);

    static native String[] dispatch(Base object);

    static native Jni construct();

    native void changeFields();

    static native String reverse(String text);

    static native String utf(String text);

    static native String region(String text, int start, int count);

    static native int[] arrays(int[] values);

    static native void region(long[] values, int start, int count);

    static native void store(Object[] array, int index, Object value);

    static native void incrementCritically(byte[] bytes);

    static native String references(Object object);

        static native Object frames(int count);

    static native void leaveFramePushed();

    static native Object framesAcrossCalls(int count);

    static native Throwable catchFailure();

    static native void throwNew(String className);

    static native void lookUp(String name);

    static native String fromNewThread();

    static native boolean holdsInside(Object monitor);

    static native ByteBuffer buffer();

    static native long capacity(Object buffer);

    static native Object[] reflect(Method method, Field field);

    static native Object[] classes(ClassLoader loader, byte[] bytes);

    static native int registered(int value);

    static native void unregister();

    static native String naïve_name();

    public static void main(String[] arguments) throws Exception {
        System.loadLibrary("Jni");
        show("calls", () -> relay(true, (byte) -2, 'c', (short) -4, 5, -6L << 40, 7.5f, 8.25, "l", 1, 2, 3, 4, 5, 6, -0.5f, 17));
        show("dispatch", () -> dispatch(new Derived()));
        Jni jni = construct();
        jni.changeFields();
        show("fields", () -> new Object[] {jni.z, jni.b, (int) jni.c, jni.s, jni.i, jni.j, jni.f, jni.d, jni.l == jni, shared});
        show("chars", () -> reverse("aé€"));
        show("modified UTF-8", () -> utf("a\0é\ud83d\ude00").replace("\0", "<0>"));
        show("string region", () -> region("héllo", 1, 3));
        outcome("string region out of bounds", () -> region("héllo", 3, 3));
        int[] values = {1, 2, 3};
        show("arrays", () -> new Object[] {arrays(values), values});
        effect("array region out of bounds", () -> region(new long[3], 2, 2));
        outcome("store out of bounds", () -> store(new String[1], 1, null));
        outcome("store of the wrong type", () -> store(new String[1], 0, 1));

        Thread collector = new Thread(() -> {
            for (int i = 0; i < 5; i++) System.gc();
        });
        collector.start();
        int rounds = 0;
        for (boolean isIntact = true; isIntact && (collector.isAlive() || rounds < 100); rounds++) {
            byte[] bytes = new byte[20_000];
            incrementCritically(bytes);
            isIntact = bytes[0] == 1 && bytes[bytes.length - 1] == 1;
            if (!isIntact) System.out.println("a critical array moved");
        }

        show("references", () -> references(jni));
                show("frames", () -> frames(2_000));
        show("frames across calls", () -> framesAcrossCalls(2_000));
        show("caught", Jni::catchFailure);
        effect("thrown", () -> throwNew("java/io/IOException"));
        effect("no such class", () -> throwNew("natives/Missing"));
        outcome("no such method", () -> lookUp("missing"));
        outcome("not a static method", () -> lookUp("changeFields"));
        show("attached", Jni::fromNewThread);
        show("monitor", () -> holdsInside(jni) + " " + Thread.holdsLock(jni));
        show("buffer", () -> buffer().get(1) + " " + capacity(buffer()) + " " + capacity(ByteBuffer.allocate(1)));
        show("reflected", () -> reflect(Jni.class.getDeclaredMethod("fail"), Jni.class.getDeclaredField("j")));
        byte[] bytes = Jni.class.getResourceAsStream("Jni$Defined.class").readAllBytes();
        show("classes", () -> classes(new ClassLoader() {}, bytes));
        show("escaped name", Jni::naïve_name);
        show("registered", () -> registered(20));
        unregister();
        outcome("unregistered", () -> registered(20));
    }
}
