// flags: --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED
// until: 21
package library;

import static support.Show.outcome;
import static support.Show.show;

import jdk.internal.misc.Unsafe;

/** The natives of {@code Unsafe}, on objects, arrays and native memory. */
public class UnsafeAccess {
    static final Unsafe U = Unsafe.getUnsafe();

    static class Lazy {
        static long shared = 9;
        boolean flag = true;
        char letter;
        int number;
        double real;
        Object reference;
    }

    static long offset(String name) {
        return U.objectFieldOffset(Lazy.class, name);
    }

    public static void main(String[] arguments) throws Exception {
        show("uninitialised", () -> U.shouldBeInitialized(Lazy.class));
        Lazy lazy = (Lazy) U.allocateInstance(Lazy.class);
        show("allocated", () -> U.shouldBeInitialized(Lazy.class) + " " + lazy.flag);
        outcome("abstract", () -> U.allocateInstance(Number.class));
        outcome("no such field", () -> offset("missing"));

        U.putBooleanVolatile(lazy, offset("flag"), true);
        U.putChar(lazy, offset("letter"), '\uffee');
        U.putDouble(lazy, offset("real"), -1.5);
        show("fields", () -> lazy.flag + " " + (int) U.getCharVolatile(lazy, offset("letter")) + " " + lazy.real);
        show("int exchange", () -> U.compareAndSetInt(lazy, offset("number"), 1, 2) + " "
                + U.compareAndExchangeInt(lazy, offset("number"), 0, -3) + " " + lazy.number);
        System.gc();
        show("reference exchange", () -> U.compareAndSetReference(lazy, offset("reference"), null, new int[] {4}));
        for (int i = 0; i < 10_000; i++) {
            arguments = new String[8];
        }
        show("young object in an old one", () -> U.compareAndExchangeReference(lazy, offset("reference"), "other", null));
        java.lang.reflect.Field shared = Lazy.class.getDeclaredField("shared");
        show("static", () -> U.getAndAddLong(U.staticFieldBase(shared), U.staticFieldOffset(shared), 1) + " " + Lazy.shared);

        byte[] bytes = new byte[12];
        long base = U.arrayBaseOffset(byte[].class);
        long memory = U.reallocateMemory(U.allocateMemory(4), 16);
        U.setMemory(memory, 16, (byte) 7);
        U.putLong(memory + 1, 0x0807060504030201L);
        U.copyMemory(null, memory, bytes, base, 12);
        show("copied", () -> bytes);
        for (int size : new int[] {2, 4, 8}) {
            U.copySwapMemory(null, memory + 1, bytes, base, 8, size);
            show("swapped by " + size, () -> bytes);
        }
        U.freeMemory(memory);
        show("scales", () -> U.arrayIndexScale(char[].class) + " " + U.arrayIndexScale(Object[].class));
        outcome("throw", () -> U.throwException(new java.io.IOException()));

        U.unpark(Thread.currentThread());
        U.park(false, 0);
        U.park(true, 1);
        U.park(false, 1_000_000);
        System.out.println("parked");
    }
}
