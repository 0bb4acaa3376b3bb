package tds

import "cmp"

// Column is spec.Column with this client's capabilities.
func (s *ServerConn) Column(spec ColumnSpec) Column { return spec.Column(s.login.Capabilities) }

// emit writes tokens that were appended to s.scratch, and keeps their buffer.
func (s *ServerConn) emit(tokens []byte) {
	s.WriteRows(tokens)
	s.scratch = tokens[:0]
}

// WriteColumns starts a result set, with ROWFMT2 (or ROWFMT, for a client
// without wide tables) and CONTROL. The columns come from [ServerConn.Column].
// WriteDone or EndReply ends the result set.
func (s *ServerConn) WriteColumns(cols []Column) {
	token, maxName := byte(tokenRowFmt), 30
	if s.login.Capabilities.Has(CapWideTables) {
		token = tokenRowFmt2
	}
	if s.login.Capabilities.Has(CapLargeIdentifiers) {
		maxName = 255
	}
	b := appendFormat(s.scratch, token, cols, s.charset, maxName)
	b = le.AppendUint16(append(b, tokenControl), uint16(len(cols)))
	for range cols {
		b = append(b, 0) // no display format
	}
	s.emit(b)
}

// WriteRows writes encoded rows: each is [RowToken] and then a cell for every
// column, from the Append methods of [Column]. The bytes are copied as they
// are, so one call may carry many rows or part of one.
func (s *ServerConn) WriteRows(rows []byte) {
	s.w.write(rows)
	if s.w.err != nil && s.current != nil {
		s.current.cancel(s.w.err)
	}
}

// WriteMessage writes an error or, with a severity of 10 or less, information.
// The statement that failed should end with DoneError.
func (s *ServerConn) WriteMessage(e *Error) {
	s.emit(appendMessage(s.scratch, e, cmp.Or(e.Server, s.cfg.Name), s.charset))
}

// WriteEnvChange announces a new value for a setting, as after "use".
func (s *ServerConn) WriteEnvChange(kind EnvKind, value, previous string) {
	b, at := openLength(append(s.scratch, tokenEnvChange), 2)
	b = appendLabel(append(b, byte(kind)), value, s.charset, 1, 255)
	s.emit(closeLength(appendLabel(b, previous, s.charset, 1, 255), at, 2))
}

// WriteReturnStatus writes the return status of a stored procedure.
func (s *ServerConn) WriteReturnStatus(status int32) {
	s.emit(le.AppendUint32(append(s.scratch, tokenReturnStatus), uint32(status)))
}

// WriteDone ends a statement that is not the last of the reply. It sets DoneMore.
func (s *ServerConn) WriteDone(d Done) {
	d.Status |= DoneMore
	s.emit(appendDone(s.scratch, d))
}

// Flush sends what has been written so far. Call it before a long wait, if the
// client should see the rows or messages that precede it.
func (s *ServerConn) Flush() error { return s.w.flush() }

// EndReply ends the last statement with d, less DoneMore, and sends the reply.
// If the client has sent an attention, it acknowledges that instead.
func (s *ServerConn) EndReply(d Done) error {
	d.Status &^= DoneMore
	if d.Kind == DoneInProc {
		d.Kind = DoneProc // clients never take DONEINPROC as the end
	}
	if req := s.current; req != nil {
		if req.state.Swap(requestAnswered) == requestInterrupted {
			d = Done{Status: DoneAttention | d.Status&DoneInTran, Tran: d.Tran}
		}
		req.cancel(nil)
		s.current = nil
	}
	s.scratch = appendDone(s.scratch, d)
	err := s.w.finish(s.scratch)
	s.scratch = s.scratch[:0]
	return err
}
