package proof

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Folder returns the store that keeps each proof as a file under stateDir.
func Folder(stateDir string) Store { return folder(filepath.Join(stateDir, ".proofs")) }

type folder string

func (f folder) path(build string, pageSize int) string {
	return filepath.Join(string(f), Key(build, pageSize)+".json")
}

func (f folder) Load(_ context.Context, build string, pageSize int) (*Proof, error) {
	path := f.path(build, pageSize)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read selftest's proof: %w", err)
	}
	p, err := Decode(data, build, pageSize)
	if err != nil {
		return nil, fmt.Errorf("read selftest's proof %s: %w; run `syphon selftest` to replace it", path, err)
	}
	return p, nil
}

func (f folder) Save(_ context.Context, p *Proof) error {
	data, err := Encode(p)
	if err == nil {
		err = f.replace(f.path(p.Build, p.PageSize), data)
	}
	if err != nil {
		return fmt.Errorf("save selftest's proof: %w", err)
	}
	return nil
}

func (f folder) replace(path string, data []byte) error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	next, err := os.CreateTemp(string(f), "next-*")
	if err != nil {
		return err
	}
	_, err = next.Write(data)
	if err = errors.Join(err, next.Sync(), next.Close()); err == nil {
		err = os.Rename(next.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(next.Name()))
	}
	return nil
}

func (f folder) Withdraw(_ context.Context, build string, pageSize int) error {
	if err := os.Remove(f.path(build, pageSize)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("withdraw selftest's proof: %w", err)
	}
	return nil
}
