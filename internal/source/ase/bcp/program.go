package bcp

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

// program is an installed bcp or freebcp.
type program struct {
	path string
	// env is all that it is given of an environment. Ours could send it to another server, or
	// have it log the password, as TDSHOST and TDSDUMP do.
	env []string
}

func locate(b *config.BCP) (*program, error) {
	if b.Program == config.SAPBCP {
		return locateSAP(b)
	}
	name, advice := string(config.FreeBCP), "install FreeTDS's programs (freetds-bin on Debian), or set source.bcp.dir to the folder of SAP's bcp"
	if b.Dir != "" {
		name, advice = filepath.Join(b.Dir, "bin", name), "set source.bcp.dir to the folder that has bin/freebcp"
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return nil, fmt.Errorf("`copy.method: bcp` needs the program %s, which is missing; %s", name, advice)
	}
	return &program{path: path, env: inherit("PATH", "SystemRoot", "LD_LIBRARY_PATH")}, nil
}

func locateSAP(b *config.BCP) (*program, error) {
	dir, ocs := b.Dir, b.OCS
	if dir == "" {
		dir, ocs = os.Getenv(config.SybaseVariable), cmp.Or(ocs, os.Getenv("SYBASE_OCS"))
	}
	if !filepath.IsAbs(dir) {
		return nil, errors.New("`copy.method: bcp` needs SAP's bcp, and $SYBASE names no folder; set source.bcp.dir")
	}
	if ocs == "" {
		entries, _ := os.ReadDir(dir) // a folder that cannot be read has none
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !strings.HasPrefix(e.Name(), "OCS") })
		if len(entries) != 1 {
			return nil, fmt.Errorf("`copy.method: bcp` needs SAP's bcp, and %s has %d folders named like OCS-16_0; correct source.bcp.dir, or name one in source.bcp.ocs", dir, len(entries))
		}
		ocs = entries[0].Name()
	}
	home := filepath.Join(dir, ocs)
	name := filepath.Join(home, "bin", string(config.SAPBCP))
	path, err := exec.LookPath(name)
	if err != nil {
		return nil, fmt.Errorf("`copy.method: bcp` needs the program %s, which is missing; correct source.bcp.dir and ocs", name)
	}
	var libraries []string
	for _, folder := range []string{"lib", "lib3p64", "lib3p", "dll"} {
		libraries = append(libraries, filepath.Join(home, folder))
	}
	variable, env := "LD_LIBRARY_PATH", inherit("PATH", "SystemRoot")
	if runtime.GOOS == "windows" {
		variable = "PATH"
	}
	env = append(env, "SYBASE="+dir, "SYBASE_OCS="+ocs, variable+"="+strings.Join(libraries, string(os.PathListSeparator)))
	return &program{path: path, env: env}, nil
}

func inherit(names ...string) (env []string) {
	for _, name := range names {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// The files in a chunk's folder, where the program runs.
const (
	dataFile       = "rows"
	freeTDSFile    = "freetds.conf"
	interfacesFile = "interfaces"
	trustedFile    = "trusted.txt"
)

// serverName is what those files call the server.
const serverName = "SYPHON"

// invocation is what a program is told. The password is never part of it.
type invocation struct {
	args, env []string
	files     map[string]string
}

// freeTDSCharsets has those that FreeTDS does not know by ASE's names.
var freeTDSCharsets = map[string]string{"eucjis": "EUC-JP", "eucksc": "EUC-KR", "gb18030": "GB18030"}

var plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// objectName brackets only what it must, since SAP's manual shows no quoting.
func objectName(parts ...string) string {
	for i, part := range parts {
		if !plainName.MatchString(part) {
			parts[i] = ase.Quote(part)
		}
	}
	return strings.Join(parts, ".")
}

func (j *job) invocation() (invocation, error) {
	s := j.source.Settings()
	b := &s.BCP
	args := []string{objectName(s.Endpoint.Database, j.server.User, j.view), "out", dataFile,
		"-c", "-S" + serverName, "-U" + b.User, "-T2147483647", "-m1"}
	if s.PacketSize != 0 {
		args = append(args, "-A"+strconv.Itoa(s.PacketSize))
	}
	// A login script may have set any of these.
	session := fmt.Sprintf("set transaction isolation level 1 set rowcount 0 set ansinull off set lock wait %d", j.source.LockWaitSeconds())
	// A client in the server's own character set is sent text as it is stored.
	charset := cmp.Or(j.server.Label, j.server.Charset)
	if !plainName.MatchString(charset) {
		return invocation{}, fmt.Errorf("the server's character set %.40q cannot be named to bcp; use `copy: {method: query}`", charset)
	}
	if b.Program == config.FreeBCP {
		encryption := "off"
		if j.server.PasswordEncrypted {
			encryption = "require" // with ASE, this is of the password alone
		}
		return invocation{
			args: append(args, "-P-", "-O"+session),
			env:  []string{"FREETDSCONF=" + filepath.Join(j.dir, freeTDSFile)},
			files: map[string]string{freeTDSFile: fmt.Sprintf(
				"[%s]\nhost = %s\nport = %d\ntds version = 5.0\nclient charset = %s\nencryption = %s\nconnect timeout = %d\n",
				serverName, b.Host, b.Port, cmp.Or(freeTDSCharsets[charset], charset), encryption, max(int(s.ConnectTimeout.Seconds()), 1))},
		}, nil
	}
	// Without -P, SAP's bcp asks for the password.
	in := invocation{args: append(args, "-I"+interfacesFile, "-J"+charset, "--initstring", session), files: map[string]string{}}
	if j.server.PasswordEncrypted {
		in.args = append(in.args, "-X")
	}
	entry := []string{b.Host, strconv.Itoa(b.Port)}
	if s.TLS.Mode != config.TLSOff {
		entry = append(entry, `ssl="CN=`+cmp.Or(s.TLS.ServerName, b.Host)+`"`)
		trusted, err := s.TLS.Authorities()
		if err != nil {
			return invocation{}, fmt.Errorf("source.tls: %w", err)
		}
		if trusted != "" {
			in.args, in.files[trustedFile] = append(in.args, "-x"+filepath.Join(j.dir, trustedFile)), trusted
		}
	}
	in.files[interfacesFile] = serverName + "\n\tquery tcp ether " + strings.Join(entry, " ") + "\n"
	if runtime.GOOS == "windows" {
		in.files[interfacesFile] = "[" + serverName + "]\r\nquery=TCP," + strings.Join(entry, ",") + "\r\n"
	}
	return in, nil
}
