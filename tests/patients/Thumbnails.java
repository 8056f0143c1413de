// flags: -XX:+UseSerialGC -Xms64m -Xmx64m -Xmn32m -XX:PretenureSizeThreshold=1m
// cause: large-objects

/** Each image lives for one request, but is born old. */
public class Thumbnails {
    static byte[] image, request;

    public static void main(String[] args) {
        for (int i = 0; i < 500; i++) {
            for (int part = 0; part < 400; part++) request = new byte[10_000];
            image = new byte[2_000_000]; // guilty
        }
    }
}
