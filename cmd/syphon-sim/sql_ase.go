package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

func runOnASE(cmd *cobra.Command, a account, caFile string) (err error) {
	dial := tds.Config{
		Addr: a.addr, User: a.user, Password: a.password, Database: a.database,
		AppName: "syphon-sim", ConnectTimeout: connectTimeout,
	}
	if caFile != "" {
		if dial.TLS, err = (config.TLS{Mode: config.TLSVerify, CA: caFile}).Load(); err != nil {
			return err
		}
	}
	conn, err := tds.Connect(cmd.Context(), dial)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }() // every batch has been answered by then
	return eachBatch(cmd.InOrStdin(), func(sql string) error { return runASEBatch(cmd.Context(), conn, sql, cmd.OutOrStdout()) })
}

func runASEBatch(ctx context.Context, conn *tds.Conn, sql string, out io.Writer) error {
	res, err := conn.Query(ctx, sql)
	if err != nil {
		return err
	}
	for res.NextResult() {
		if err := printASEResult(conn, res, out); err != nil {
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

func printASEResult(conn *tds.Conn, res *tds.Results, out io.Writer) error {
	columns := res.Columns()
	cells := make([]string, len(columns))
	for i, col := range columns {
		cells[i] = col.Name
	}
	return printTable(out, cells, func() bool {
		if !res.Next() {
			return false
		}
		for i, raw := range res.Values() {
			var err error
			if cells[i], err = columns[i].Text(raw, conn.Charset()); err != nil {
				cells[i] = fmt.Sprintf("0x%x", raw) // bytes that the character set does not define
			}
		}
		return true
	})
}
