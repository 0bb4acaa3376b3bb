package sqlany

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/wire/dbcapi"
)

const (
	homeVariable = config.ClientVariable
	usualHome    = config.UsualClient
	apiLibrary   = "lib64/libdbcapi_r.so"
	dbtranFile   = "bin64/dbtran"
	versionFile  = "SAP_SQL_Anywhere_version.txt"
)

var (
	// dependencies are in the order of loading.
	dependencies = []string{
		"lib64/libdbtasks17_r.so", "lib64/libdbicudt17.so", "lib64/libdbicu17_r.so", "lib64/libdbencod17_r.so",
		"lib64/libsapcrypto.so", "lib64/libdbrsa17_r.so", "lib64/libdblib17_r.so",
	}
	connectionFiles = slices.Concat([]string{apiLibrary}, dependencies, []string{"res/dblgen17.res"})
	captureFiles    = []string{dbtranFile, "lib64/libdbtool17_r.so"}
)

// Client is a folder that holds SAP's client.
type Client struct {
	Dir string
	// Version is empty if the folder does not say.
	Version string
	// origin says how the folder was chosen, and key which setting overrides that.
	origin, key string
}

// Client finds the client, and lists the files that it lacks. It loads nothing.
func (db *DB) Client() (Client, error) {
	if err := dbcapi.Supported(); err != nil {
		return Client{}, err
	}
	c := Client{key: db.settings.Side + ".client"}
	switch home := os.Getenv(homeVariable); {
	case db.settings.Client != "":
		c.Dir, c.origin = db.settings.Client, "from "+c.key
	case home != "":
		c.Dir, c.origin = home, "from "+homeVariable
	default:
		c.Dir, c.origin = usualHome, "the usual place"
	}
	var err error
	if c.Dir, err = filepath.Abs(c.Dir); err != nil {
		return Client{}, err
	}
	if text, err := os.ReadFile(c.path(versionFile)); err == nil {
		line, _, _ := strings.Cut(strings.TrimSpace(string(text)), "\n")
		c.Version = fmt.Sprintf("%.80s", strings.TrimSpace(line))
	}
	if db.settings.Capture {
		return c, c.require(slices.Concat(connectionFiles, captureFiles))
	}
	return c, c.require(connectionFiles)
}

func (c Client) path(file string) string { return filepath.Join(c.Dir, filepath.FromSlash(file)) }

func (c Client) require(files []string) error {
	var missing []string
	for _, file := range files {
		if info, err := os.Stat(c.path(file)); err != nil || info.IsDir() {
			missing = append(missing, file)
		}
	}
	if missing == nil {
		return nil
	}
	fault := "is incomplete"
	if _, err := os.Stat(c.Dir); err != nil {
		fault = "cannot be found"
	}
	return fmt.Errorf("the SQL Anywhere client folder %s (%s) %s: missing %s; install SAP's client 17 for Linux x86-64 there, or name its folder in %s or %s",
		c.Dir, c.origin, fault, strings.Join(missing, ", "), c.key, homeVariable)
}

// DBTran returns the program that translates the log, and the variables to add to
// its environment.
func (c Client) DBTran() (path string, env []string, err error) {
	if err := c.require(captureFiles); err != nil {
		return "", nil, err
	}
	path = c.path(dbtranFile)
	if info, err := os.Stat(path); err == nil && info.Mode()&0o111 == 0 {
		return "", nil, fmt.Errorf("%s is not executable; run chmod +x on it", path)
	}
	libraries := c.path("lib64")
	if others := os.Getenv("LD_LIBRARY_PATH"); others != "" {
		libraries += string(os.PathListSeparator) + others
	}
	// Its messages are read, so they must be in English.
	return path, []string{homeVariable + "=" + c.Dir, "LD_LIBRARY_PATH=" + libraries, "SALANG=EN"}, nil
}

func (c Client) load() (*dbcapi.Library, error) {
	files := dbcapi.Files{Home: c.Dir, Library: c.path(apiLibrary)}
	for _, file := range dependencies {
		files.Dependencies = append(files.Dependencies, c.path(file))
	}
	library, err := dbcapi.Load(files)
	if err != nil {
		return nil, fmt.Errorf("the SQL Anywhere client in %s (%s) does not load; check that it is version 17 for Linux x86-64, with its .so.1 files: %w", c.Dir, c.origin, err)
	}
	return library, nil
}
