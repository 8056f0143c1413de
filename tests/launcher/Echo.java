import java.util.Arrays;

public class Echo {
    public static void main(String[] arguments) {
        System.out.println(System.getProperty("greeting") + " " + Arrays.toString(arguments));
    }
}
