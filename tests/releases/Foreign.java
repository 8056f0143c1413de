// since: 25
// flags: --enable-native-access=ALL-UNNAMED
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.*;
import java.util.*;

/** Downcalls and upcalls, with collections in between. Its `main` is of the newer form. */
public class Foreign {
    static final Linker LINKER = Linker.nativeLinker();
    static int comparisons;

    static MethodHandle function(String name, FunctionDescriptor type, Linker.Option... options) {
        return LINKER.downcallHandle(LINKER.defaultLookup().findOrThrow(name), type, options);
    }

    static MemorySegment pointer(String name, FunctionDescriptor type, Arena arena) throws Exception {
        return LINKER.upcallStub(MethodHandles.lookup().findStatic(Foreign.class, name, type.toMethodType()), type, arena);
    }

    static int compare(MemorySegment one, MemorySegment other) {
        if (++comparisons % 2000 == 0) System.gc();
        return Integer.compare(one.get(JAVA_INT, 0), other.get(JAVA_INT, 0));
    }

    static MemorySegment inThread(MemorySegment argument) {
        System.out.println("called on a C thread; daemon " + Thread.currentThread().isDaemon());
        return argument;
    }

    static final StructLayout PAIR = MemoryLayout.structLayout(JAVA_LONG, JAVA_DOUBLE);

    static MemorySegment mix(byte a, float b, long c, long d, long e, long f, long g, short onStack, double h) {
        var pair = Arena.ofAuto().allocate(PAIR);
        pair.set(JAVA_LONG, 0, a + c + d + e + f + g + onStack);
        pair.set(JAVA_DOUBLE, 8, b + h);
        return pair;
    }

    void main() throws Throwable {
        try (var arena = Arena.ofShared()) {
            int[] numbers = new Random(1).ints(1000).toArray();
            var array = arena.allocateFrom(JAVA_INT, numbers);
            var cell = ADDRESS.withTargetLayout(JAVA_INT);
            function("qsort", FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG, JAVA_LONG, ADDRESS))
                    .invoke(array, 1000L, 4L, pointer("compare", FunctionDescriptor.of(JAVA_INT, cell, cell), arena));
            Arrays.sort(numbers);
            System.out.println("sorted " + Arrays.equals(numbers, array.toArray(JAVA_INT)));

            var text = arena.allocate(64);
            var printed = FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_LONG, ADDRESS, JAVA_DOUBLE, JAVA_INT);
            function("snprintf", printed, Linker.Option.firstVariadicArg(3)).invoke(text, 64L, arena.allocateFrom("%.2f %d"), 2.5, -7);
            System.out.println(text.getString(0));

            var state = arena.allocate(Linker.Option.captureStateLayout());
            var close = function("close", FunctionDescriptor.of(JAVA_INT, JAVA_INT), Linker.Option.captureCallState("errno"));
            System.out.println(close.invoke(state, -1) + " errno " + state.get(JAVA_INT, 0));

            var strlen = function("strlen", FunctionDescriptor.of(JAVA_LONG, ADDRESS), Linker.Option.critical(true));
            System.out.println("in the heap " + strlen.invoke(MemorySegment.ofArray("abcde\0".getBytes()).asSlice(2)));

            var mixed = FunctionDescriptor.of(PAIR, JAVA_BYTE, JAVA_FLOAT, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_SHORT, JAVA_DOUBLE);
            var pair = (MemorySegment) LINKER.downcallHandle(pointer("mix", mixed, arena), mixed)
                    .invoke(arena, (byte) -1, 0.5f, 10L, 200L, 3000L, 40000L, 500000L, (short) -2, 0.25);
            System.out.println(pair.get(JAVA_LONG, 0) + " " + pair.get(JAVA_DOUBLE, 8));

            var id = arena.allocate(JAVA_LONG);
            function("pthread_create", FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS, ADDRESS, ADDRESS))
                    .invoke(id, MemorySegment.NULL, pointer("inThread", FunctionDescriptor.of(ADDRESS, ADDRESS), arena), MemorySegment.NULL);
            function("pthread_join", FunctionDescriptor.of(JAVA_INT, JAVA_LONG, ADDRESS)).invoke(id.get(JAVA_LONG, 0), MemorySegment.NULL);
        }
        closingStopsAReader();
    }

    static void closingStopsAReader() throws Exception {
        var arena = Arena.ofShared();
        var memory = arena.allocate(1 << 26);
        var reader = Thread.ofPlatform().start(() -> {
            try {
                for (long sum = 0; sum >= 0; ) {
                    for (int i = 0; i < 1 << 26; i += 64) sum += memory.get(JAVA_BYTE, i);
                }
            } catch (IllegalStateException e) {
                System.out.println("reader: " + e.getMessage());
            }
        });
        Thread.sleep(300);
        arena.close();
        reader.join();
    }
}
