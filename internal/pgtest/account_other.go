//go:build !unix

package pgtest

import (
	"errors"
	"syscall"
)

type account struct{}

func handOver(string) (account, error) {
	return account{}, errors.New("a private PostgreSQL needs a Unix system")
}

func (account) attributes() *syscall.SysProcAttr { return nil }
