import java.io.PrintStream;
import java.sql.*;

/** Runs batches through jTDS, and prints a line of values for each: Read URL PASSWORD BATCH... */
public class Read {
    public static void main(String[] args) throws Exception {
        PrintStream out = new PrintStream(System.out, true, "UTF-8");
        Class.forName("net.sourceforge.jtds.jdbc.Driver");
        try (Connection c = DriverManager.getConnection(args[0], "sa", args[1])) {
            for (int i = 2; i < args.length; i++) {
                out.print(args[i]);
                try (Statement s = c.createStatement()) {
                    s.setQueryTimeout(args[i].equals("block") ? 1 : 0);
                    ResultSet rs = s.executeQuery(args[i]);
                    while (rs.next()) {
                        out.print("\t" + text(rs));
                    }
                } catch (SQLException e) {
                    out.print("\terror " + e.getErrorCode() + ": " + e.getMessage().trim());
                }
                out.println();
            }
        }
    }

    static String text(ResultSet rs) throws SQLException {
        Object v = rs.getObject(1);
        if (v == null) return "NULL";
        if (v instanceof Boolean) return (Boolean) v ? "1" : "0";
        if (v instanceof java.math.BigDecimal) return ((java.math.BigDecimal) v).toPlainString();
        if (v instanceof byte[] || v instanceof Blob) {
            StringBuilder hex = new StringBuilder("0x");
            for (byte b : rs.getBytes(1)) hex.append(String.format("%02x", b));
            return hex.toString();
        }
        return rs.getString(1);
    }
}
