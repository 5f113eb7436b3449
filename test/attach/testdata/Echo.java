import java.util.Scanner;

/** Says "ready" at the start and for each line of input. */
public class Echo {
    public static void main(String[] args) {
        Scanner input = new Scanner(System.in);
        for (System.out.println("ready"); input.hasNextLine(); System.out.println("ready")) {
            input.nextLine();
        }
    }
}
