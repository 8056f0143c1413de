package library;

import static support.Show.outcome;
import static support.Show.show;

import java.io.RandomAccessFile;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;

/** Using a mapped file that has been cut short throws, soon if not at once, and the mapping works again if it regrows. */
public class MappedFiles {
    static final int SIZE = 1 << 16;

    static long sum(MappedByteBuffer buffer) {
        long sum = 0;
        for (int i = 0; i < SIZE; i += 8) {
            sum += buffer.getLong(i);
        }
        return sum;
    }

    static void untilItThrows(String label, Runnable access) {
        outcome(label, () -> {
            access.run();
            for (int i = 0; i < 100; i++) Thread.sleep(1);
        });
    }

    public static void main(String[] arguments) throws Exception {
        try (RandomAccessFile file = new RandomAccessFile("mapped", "rw")) {
            MappedByteBuffer buffer = file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, SIZE);
            for (int i = 0; i < 20; i++) sum(buffer);
            MappedByteBuffer copy = file.getChannel().map(FileChannel.MapMode.PRIVATE, 0, SIZE);
            file.setLength(0);
            untilItThrows("private", () -> copy.get(0, new byte[SIZE]));
            untilItThrows("read", () -> buffer.getLong(SIZE - 8));
            untilItThrows("write", () -> buffer.put(9_000, (byte) 1));
            untilItThrows("copy", () -> buffer.get(0, new byte[SIZE]));
            file.seek(SIZE - 8);
            file.writeLong(42);
            show("regrown", () -> sum(buffer));
        }
    }
}
