package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

func sqlCommand() *cobra.Command {
	var options tds.TLSOptions
	cmd := &cobra.Command{
		Use:   "sql ase://user@host:port/database",
		Short: "Run standard input, in batches that end with go",
		Long: "Run standard input, in batches that end with go, and stop at the first error.\n" +
			"The password comes from the URL, or else from ASE_PASSWORD.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := parseURL(args[0])
			if err == nil && options.CAFile != "" {
				config.TLS, err = tds.NewTLSConfig(options)
			}
			if err != nil {
				return err
			}
			conn, err := tds.Connect(cmd.Context(), config)
			if err != nil {
				return err
			}
			defer func() { _ = conn.Close() }() // every batch has been answered by then
			return eachBatch(cmd.InOrStdin(), func(sql string) error { return runBatch(cmd.Context(), conn, sql, cmd.OutOrStdout()) })
		},
	}
	cmd.Flags().StringVar(&options.CAFile, "tls-ca", "", "use TLS, trusting the certificates in this PEM `file`")
	return cmd
}

func parseURL(text string) (tds.Config, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "ase" || u.Hostname() == "" || u.User.Username() == "" {
		// The text is not repeated, since it may hold a password.
		return tds.Config{}, errors.New("cannot read the URL: write it as ase://user@host:port/database")
	}
	password, given := u.User.Password()
	if !given {
		password = os.Getenv("ASE_PASSWORD")
	}
	return tds.Config{
		Addr: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "5000")), User: u.User.Username(), Password: password,
		Database: strings.TrimPrefix(u.Path, "/"), AppName: "syphon-sim", ConnectTimeout: 30 * time.Second,
	}, nil
}

// eachBatch runs each batch as soon as it has been read, so that a terminal or a pipe can hold a transaction open.
func eachBatch(in io.Reader, run func(string) error) error {
	var batch strings.Builder
	for lines := bufio.NewReader(in); ; {
		line, err := lines.ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("read standard input: %w", err)
		}
		if batch.Len() == 0 {
			line = strings.TrimPrefix(line, "\ufeff")
		}
		isGo := strings.EqualFold(strings.TrimSpace(line), "go")
		if !isGo {
			batch.WriteString(strings.Replace(line, "\r\n", "\n", 1))
		}
		if (isGo || err != nil) && strings.TrimSpace(batch.String()) != "" {
			if err := run(batch.String()); err != nil {
				return err
			}
			batch.Reset()
		}
		if err != nil {
			return nil
		}
	}
}

func runBatch(ctx context.Context, conn *tds.Conn, sql string, out io.Writer) error {
	res, err := conn.Query(ctx, sql)
	if err != nil {
		return err
	}
	for res.NextResult() {
		if err := printResult(conn, res, out); err != nil {
			return errors.Join(err, res.Close())
		}
	}
	for _, m := range res.Messages() {
		if _, err := fmt.Fprintln(out, strings.TrimRight(m.Message, "\n")); err != nil {
			return errors.Join(err, res.Close())
		}
	}
	return res.Close()
}

// alignedRows is how many rows are held in memory to line up their columns.
const alignedRows = 1000

func printResult(conn *tds.Conn, res *tds.Results, out io.Writer) error {
	w, columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), res.Columns()
	cells := make([]string, len(columns))
	for i, col := range columns {
		cells[i] = col.Name
	}
	for rows := 0; ; rows++ {
		if _, err := fmt.Fprintln(w, strings.Join(cells, "\t")); err != nil {
			return err
		}
		if !res.Next() {
			_, err := fmt.Fprintf(w, "(%d %s)\n", rows, map[bool]string{true: "row", false: "rows"}[rows == 1])
			return cmp.Or(err, w.Flush())
		}
		for i, raw := range res.Values() {
			var err error
			if cells[i], err = columns[i].Text(raw, conn.Charset()); err != nil {
				cells[i] = fmt.Sprintf("0x%x", raw) // bytes that the character set does not define
			}
		}
		if (rows+1)%alignedRows == 0 {
			if err := w.Flush(); err != nil {
				return err
			}
		}
	}
}
