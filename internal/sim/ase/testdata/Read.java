import java.sql.*;
import java.util.HexFormat;

/** Prints the rows of a query as jTDS reads them: URL, query. Cells are separated by tabs. */
public class Read {
    public static void main(String[] args) throws Exception {
        var out = new java.io.PrintStream(System.out, true, "UTF-8");
        Class.forName("net.sourceforge.jtds.jdbc.Driver");
        try (Connection c = DriverManager.getConnection(args[0], "sa", "sybase");
                ResultSet rows = c.createStatement().executeQuery(args[1])) {
            while (rows.next()) {
                var line = new java.util.StringJoiner("\t");
                for (int i = 1; i <= rows.getMetaData().getColumnCount(); i++) {
                    Object v = rows.getObject(i);
                    if (v instanceof Blob || v instanceof byte[]) {
                        v = HexFormat.of().formatHex(rows.getBytes(i));
                    } else if (v instanceof Clob) {
                        v = rows.getString(i);
                    } else if (v instanceof java.math.BigDecimal d) {
                        v = d.toPlainString();
                    } else if (v instanceof Boolean b) {
                        v = b ? 1 : 0;
                    } else if (v instanceof java.util.Date) {
                        v = rows.getTimestamp(i);
                    }
                    line.add(v == null ? "NULL" : v.toString());
                }
                out.println(line);
            }
        }
    }
}
