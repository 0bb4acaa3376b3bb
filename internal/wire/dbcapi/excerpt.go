package dbcapi

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"structs"
	"unsafe"
)

// Native is a column's type in the database.
type Native int32

// The native types that a Value's own Type does not tell apart.
const (
	NativeDate         Native = 384
	NativeTime         Native = 388
	NativeTimestamp    Native = 392
	NativeLongVarchar  Native = 456
	NativeReal         Native = 482
	NativeDecimal      Native = 484
	NativeLongBinary   Native = 528
	NativeBit          Native = 624
	NativeLongNVarchar Native = 640
)

// Column describes a column of a result.
type Column struct {
	Name   string
	Native Native
}

// columnInfo is a_sqlany_column_info.
type columnInfo struct {
	_                structs.HostLayout
	name             *byte
	kind             int32
	native           Native
	precision, scale uint16
	maxSize          uintptr
	nullable         int32
}

// dataInfo is a_sqlany_data_info.
type dataInfo struct {
	_          structs.HostLayout
	kind, null int32
	size       uintptr
}

// Describe returns the columns of the result, after Execute has succeeded.
func (s *Stmt) Describe(ctx context.Context) ([]Column, error) {
	c, columns := s.conn, make([]Column, s.columns)
	err := c.run(ctx, func() error {
		if s.handle == 0 {
			return errFreed
		}
		var pins runtime.Pinner
		defer pins.Unpin()
		info := new(columnInfo)
		address := pin(&pins, info)
		for i := range columns {
			if c.number(fnGetColumnInfo, s.handle, uintptr(i), address) != 1 {
				return c.lastError(fnGetColumnInfo)
			}
			n := 0
			for info.name != nil && *(*byte)(unsafe.Add(unsafe.Pointer(info.name), n)) != 0 {
				n++
			}
			columns[i] = Column{Name: string(unsafe.Slice(info.name, n)), Native: info.native}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return columns, nil
}

// FetchExcerpt returns the next row, or nil after the last, with no more than the first
// bytes of each value. The library is not asked for the rest of a long one. columns are
// those that Describe gave.
func (s *Stmt) FetchExcerpt(ctx context.Context, columns []Column, bytes int) ([]Value, error) {
	var row []Value
	c := s.conn
	err := c.run(ctx, func() error {
		if s.handle == 0 {
			return errFreed
		}
		if c.number(fnFetchNext, s.handle, 0, 0) != 1 {
			if err := c.lastError(fnFetchNext); err.Code != codeNoRow {
				return err
			}
			return nil
		}
		for i, column := range columns {
			read := s.shortExcerpt
			if n := column.Native; n == NativeLongVarchar || n == NativeLongNVarchar || n == NativeLongBinary {
				read = s.longExcerpt
			}
			v, err := read(i, bytes)
			if err != nil {
				return err
			}
			row = append(row, v)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return row, nil
}

func (s *Stmt) shortExcerpt(i, bytes int) (Value, error) {
	var pins runtime.Pinner
	defer pins.Unpin()
	cell := new(dataValue)
	if s.conn.number(fnGetColumn, s.handle, uintptr(i), pin(&pins, cell)) != 1 {
		return Value{}, s.conn.lastError(fnGetColumn)
	}
	v, ok := cell.read()
	if !ok {
		return Value{}, fmt.Errorf("the client library gave column %d the unknown type %d", i+1, cell.kind)
	}
	v.Bytes = slices.Clone(v.Bytes[:min(len(v.Bytes), bytes)])
	return v, nil
}

func (s *Stmt) longExcerpt(i, bytes int) (Value, error) {
	var pins runtime.Pinner
	defer pins.Unpin()
	c, info := s.conn, new(dataInfo)
	if c.number(fnGetDataInfo, s.handle, uintptr(i), pin(&pins, info)) != 1 {
		return Value{}, c.lastError(fnGetDataInfo)
	}
	if info.null != 0 {
		return Value{}, nil
	}
	v := Value{Type: String, Bytes: make([]byte, min(info.size, uintptr(bytes)))}
	if info.kind == cBinary {
		v.Type = Binary
	}
	for at := 0; at < len(v.Bytes); {
		args := []uintptr{s.handle, uintptr(i), uintptr(at), pin(&pins, &v.Bytes[at]), uintptr(len(v.Bytes) - at)}
		switch n := int(int32(call(c.library.functions[fnGetData], args))); {
		case n < 0:
			return Value{}, c.lastError(fnGetData)
		case n == 0:
			v.Bytes = v.Bytes[:at]
		default:
			at += n
		}
	}
	return v, nil
}
