// since: 25
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.util.concurrent.*;
import java.util.function.Consumer;

/** Arenas close under threads that use them in hot loops. The memory is unmapped then, so a late access would crash. */
public class SharedArenas {
    /** Larger than anything that malloc keeps when it is freed. */
    static final int SIZE = 40 << 20, USED = 1 << 16;

    static volatile boolean isOver;
    static long sink;

    static void read(MemorySegment memory) {
        long sum = 0;
        for (int i = 0; i < USED / 4; i++) sum += memory.getAtIndex(JAVA_INT, i);
        sink = sum;
    }

    static void write(MemorySegment memory) {
        for (long i = 0; i < USED; i += 8) memory.set(JAVA_LONG, i, i);
    }

    static void readThroughBuffer(MemorySegment memory) {
        var buffer = memory.asByteBuffer();
        for (int i = 0; i < USED; i++) sink += buffer.get(i);
    }

    static void closeUnder(String name, Consumer<MemorySegment> use) throws Exception {
        int stopped = 0;
        for (int round = 0; round < 4; round++) {
            var arena = Arena.ofShared();
            var memory = arena.allocate(SIZE);
            var isWarm = new CountDownLatch(30);
            var user = new FutureTask<>(() -> {
                try {
                    for (; ; isWarm.countDown()) use.accept(memory);
                } catch (IllegalStateException closed) {
                    return 1;
                }
            });
            Thread.ofPlatform().start(user);
            isWarm.await();
            arena.close();
            stopped += user.get();
        }
        System.out.println(name + " stopped " + stopped);
    }

    public static void main(String[] args) throws Exception {
        var other = Arena.global().allocate(1 << 20);
        // Its accesses are of another arena, and must not hold up the closing.
        Thread.ofPlatform().start(() -> {
            while (!isOver) other.fill((byte) 1);
        });
        closeUnder("read", SharedArenas::read);
        closeUnder("write", SharedArenas::write);
        closeUnder("buffer", SharedArenas::readThroughBuffer);
        closeUnder("fill", memory -> memory.asSlice(0, USED).fill((byte) 2));
        closeUnder("copy to", memory -> memory.copyFrom(other));
        closeUnder("mismatch", memory -> Arena.ofAuto().allocate(USED).mismatch(memory));
        isOver = true;
    }
}
