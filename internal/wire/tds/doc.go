// Package tds speaks TDS 5.0, the wire protocol of SAP ASE, as a client and as
// a server. It covers login, language batches and cancellation; there are no
// cursors, RPCs or prepared statements. Anything unknown is an error.
//
// The layers are packets (packet.go), tokens (token.go, column.go), values
// (value.go, encode.go) and connections.
//
// # Client
//
// [Connect] logs in. [Conn.Query] returns [Results], whose cells are slices of
// the receive buffer; the methods of [Column] decode them without allocating.
//
//	res, err := conn.Query(ctx, "select id from orders")
//	if err != nil {
//		return err
//	}
//	for res.NextResult() {
//		id := &res.Columns()[0]
//		for res.Next() {
//			if raw := res.Values()[0]; raw != nil {
//				sum += id.Int(raw)
//			}
//		}
//	}
//	return res.Close()
//
// # Server
//
// [Accept] reads a login. The caller checks it, then answers each request with
// tokens, and ends each reply with [ServerConn.EndReply]:
//
//	sc, err := tds.Accept(nc, tds.ServerConfig{Name: "SIM", Key: key})
//	if err != nil {
//		return err // nc is closed
//	}
//	defer sc.Close()
//	if sc.Login().Password != password {
//		return sc.Reject()
//	}
//	if err := sc.Welcome("master", charset.UTF8); err != nil {
//		return err
//	}
//	for {
//		ctx, sql, err := sc.ReadRequest() // ctx ends on attention or disconnect
//		if err != nil {
//			return err // io.EOF after a logout
//		}
//		cols := []tds.Column{sc.Column(tds.ColumnSpec{Name: "id", Type: tds.Int})}
//		sc.WriteColumns(cols)
//		row = cols[0].AppendInt(append(row[:0], tds.RowToken), 42)
//		sc.WriteRows(row)
//		if err := sc.EndReply(tds.Done{Status: tds.DoneCount, Count: 1}); err != nil {
//			return err
//		}
//	}
package tds
