// Package web serves the control plane's pages. They are a client of the API like any other:
// plain ES modules, with no build step and nothing loaded from elsewhere.
package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"
	"path"
	"time"
)

//go:embed index.html assets
var files embed.FS

// contentTypes stands in for the system's table, which on Windows may call a script plain
// text; a browser then refuses it as a module. Files of any other kind are not served.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

type asset struct {
	content     []byte
	contentType string
	etag        string
}

type site map[string]asset

// Handler serves the page at / and its files under /assets/, and 404 for anything else.
func Handler() http.Handler {
	s := site{}
	err := fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, err error) error {
		contentType, served := contentTypes[path.Ext(name)]
		if err != nil || !served {
			return err
		}
		content, err := files.ReadFile(name)
		if name == "index.html" {
			name = ""
		}
		sum := sha256.Sum256(content)
		s["/"+name] = asset{content, contentType, `"` + hex.EncodeToString(sum[:12]) + `"`}
		return err
	})
	if err != nil {
		panic(err) // embedded files can always be read
	}
	return s
}

func (s site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a, ok := s[r.URL.Path]
	if !ok {
		http.NotFound(w, r)
		return
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "Pages can only be read.", http.StatusMethodNotAllowed)
		return
	}
	w.Header().Set("Content-Type", a.contentType)
	w.Header().Set("ETag", a.etag)
	// Names carry no version, so a browser must ask each time, or an upgrade would mix modules.
	w.Header().Set("Cache-Control", "no-cache")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(a.content))
}
