import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.StringReader;
import java.io.StringWriter;
import java.math.BigDecimal;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import javax.xml.parsers.DocumentBuilder;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.transform.Transformer;
import javax.xml.transform.TransformerFactory;
import javax.xml.transform.dom.DOMSource;
import javax.xml.transform.stream.StreamResult;
import org.w3c.dom.Document;
import org.w3c.dom.Element;
import org.w3c.dom.NodeList;
import org.xml.sax.InputSource;

/** A service that parses, prices, answers and caches orders. Each line of input says how many. */
public class Orders {
    static final Pattern ARTICLE = Pattern.compile("-");
    static final Random random = new Random(1);
    static final Map<Integer, String> answers = new LinkedHashMap<>() {
        @Override
        protected boolean removeEldestEntry(Map.Entry<Integer, String> eldest) {
            return size() > 20_000;
        }
    };

    static String request() {
        return IntStream.range(0, 5 + random.nextInt(20))
            .mapToObj(i -> String.format("<line article='g%d-%d' price='%d.%02d'>a note on line %d</line>",
                random.nextInt(6), random.nextInt(9999), random.nextInt(500), random.nextInt(100), i))
            .collect(Collectors.joining("", "<order>", "</order>"));
    }

    static String answer(String request, DocumentBuilder parser, Transformer writer) throws Exception {
        Document order = parser.parse(new InputSource(new StringReader(request)));
        NodeList lines = order.getElementsByTagName("line");
        IntStream.range(0, lines.getLength())
            .mapToObj(i -> (Element) lines.item(i))
            .collect(Collectors.toMap(line -> ARTICLE.split(line.getAttribute("article"))[0],
                line -> new BigDecimal(line.getAttribute("price")), BigDecimal::add, TreeMap::new))
            .forEach((group, sum) -> order.getDocumentElement().setAttribute(group, sum.toPlainString()));
        StringWriter text = new StringWriter();
        writer.transform(new DOMSource(order), new StreamResult(text));
        return text.toString();
    }

    public static void main(String[] arguments) throws Exception {
        DocumentBuilder parser = DocumentBuilderFactory.newInstance().newDocumentBuilder();
        Transformer writer = TransformerFactory.newInstance().newTransformer();
        System.out.println(ProcessHandle.current().pid());
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        int served = 0;
        for (String line; (line = input.readLine()) != null; System.out.println(served)) {
            for (int left = Integer.parseInt(line); left > 0; left--) answers.put(served++, answer(request(), parser, writer));
        }
    }
}
