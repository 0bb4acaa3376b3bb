// Package dbcapi calls SAP's C interface to SQL Anywhere, version 2, without cgo.
//
// The library's calls block, and only some can be interrupted. So each request
// runs on a goroutine of its own, in memory that the connection owns: a caller
// can always leave, and what it leaves behind is freed when the call returns.
package dbcapi

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"
)

// apiVersion decides the layout of the structs, which grow in later versions.
const apiVersion = 2

type function int

const (
	fnInit function = iota
	fnNewConnection
	fnFreeConnection
	fnConnect
	fnDisconnect
	fnExecuteImmediate
	fnPrepare
	fnNumParams
	fnDescribeBindParam
	fnBindParam
	fnExecute
	fnAffectedRows
	fnReset
	fnFreeStmt
	fnNumCols
	fnFetchNext
	fnGetColumn
	fnGetColumnInfo
	fnGetDataInfo
	fnGetData
	fnCommit
	fnRollback
	fnCancel
	fnError
	fnSQLState
	fnClearError
	functions
)

var symbols = [functions]string{
	fnInit: "init_ex", fnNewConnection: "new_connection_ex", fnFreeConnection: "free_connection",
	fnConnect: "connect", fnDisconnect: "disconnect", fnExecuteImmediate: "execute_immediate",
	fnPrepare: "prepare", fnNumParams: "num_params", fnDescribeBindParam: "describe_bind_param",
	fnBindParam: "bind_param", fnExecute: "execute", fnAffectedRows: "affected_rows", fnReset: "reset",
	fnFreeStmt: "free_stmt", fnNumCols: "num_cols", fnFetchNext: "fetch_next", fnGetColumn: "get_column",
	fnGetColumnInfo: "get_column_info", fnGetDataInfo: "get_data_info", fnGetData: "get_data",
	fnCommit: "commit", fnRollback: "rollback", fnCancel: "cancel",
	fnError: "error", fnSQLState: "sqlstate", fnClearError: "clear_error",
}

// Library is a client that has been loaded. It stays for the life of the process.
type Library struct {
	functions [functions]uintptr
	context   uintptr
}

// Files says where a client is.
type Files struct {
	// Home is the client's folder, in which the library looks for its messages.
	Home string
	// Library is the full path of libdbcapi_r.so.
	Library string
	// Dependencies are full paths, each after those that it needs. They are loaded
	// first, since a running process cannot add to the loader's search path.
	Dependencies []string
}

var loaded = struct {
	sync.Mutex
	byPath map[string]*Library
}{byPath: map[string]*Library{}}

// Load loads a client, or returns the one that was loaded from the same path.
func Load(files Files) (*Library, error) {
	loaded.Lock()
	defer loaded.Unlock()
	if l := loaded.byPath[files.Library]; l != nil {
		return l, nil
	}
	if err := Supported(); err != nil {
		return nil, err
	}
	if err := setenv("SQLANY17", files.Home); err != nil {
		return nil, err
	}
	// A dependency may serve only a feature that is not in use, so its failure
	// matters only as the cause of the library's.
	var causes []error
	for _, path := range files.Dependencies {
		_, err := open(path)
		causes = append(causes, err)
	}
	handle, err := open(files.Library)
	if err != nil {
		return nil, errors.Join(append([]error{err}, causes...)...)
	}
	l := &Library{}
	for fn, name := range symbols {
		if l.functions[fn], err = symbol(handle, "sqlany_"+name); err != nil {
			return nil, fmt.Errorf("%s has no function sqlany_%s", files.Library, name)
		}
	}
	var pins runtime.Pinner
	defer pins.Unpin()
	newest := new(uint32)
	if l.context = call(l.functions[fnInit], []uintptr{pinText(&pins, "syphon"), apiVersion, pin(&pins, newest)}); l.context == 0 {
		return nil, fmt.Errorf("%s would not start with version %d of its interface (its newest is %d)", files.Library, apiVersion, *newest)
	}
	loaded.byPath[files.Library] = l
	return l, nil
}

// pin gives an address that C may use until pins is released.
func pin[T any](pins *runtime.Pinner, p *T) uintptr {
	pins.Pin(p)
	return uintptr(unsafe.Pointer(p))
}

func pinText(pins *runtime.Pinner, text string) uintptr {
	return pin(pins, &append([]byte(text), 0)[0])
}

func goText(buf []byte) string {
	text, _, _ := bytes.Cut(buf, []byte{0})
	return string(text)
}
