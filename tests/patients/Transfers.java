// flags: -XX:+UseSerialGC -Xms64m -Xmx64m -Xmn16m -XX:MaxDirectMemorySize=16m
// cause: direct-buffers
import java.nio.ByteBuffer;

/** Each transfer has a direct buffer of its own, and the heap fills too slowly to free them. */
public class Transfers {
    static byte[] header;

    public static void main(String[] args) {
        for (int i = 0; i < 600; i++) {
            header = new byte[200_000];
            ByteBuffer.allocateDirect(1 << 20).put(header); // guilty
        }
    }
}
