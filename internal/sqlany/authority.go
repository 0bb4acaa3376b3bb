package sqlany

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

// authorityFile holds certificates that were given as text, since the client reads only files.
// They are public, but whoever could replace them could pass for the server.
type authorityFile struct {
	mu   sync.Mutex
	path string // in a private folder of its own; empty until first needed
}

// write returns the file's path. It makes another if a cleaner of old files has been by.
func (a *authorityFile) write(text string) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if held, err := os.ReadFile(a.path); err == nil && string(held) == text {
		return a.path, nil
	}
	dir, err := os.MkdirTemp("", "syphon-ca-")
	if err != nil {
		return "", fmt.Errorf("keep it in a file for the client: %w; set TMPDIR to a folder that can be written", err)
	}
	path := filepath.Join(dir, "ca.pem")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	a.path = path
	return path, nil
}

func (a *authorityFile) remove() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.path != "" {
		_ = os.RemoveAll(filepath.Dir(a.path)) // what is left is no secret
		a.path = ""
	}
}
