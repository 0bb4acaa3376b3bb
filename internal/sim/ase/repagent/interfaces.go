package repagent

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
)

// lookUp returns a server's addresses from an interfaces file. There, a name starts a line, and the lines after it are
// indented, as in "query tcp ether HOST PORT".
func lookUp(file, server string) (addresses []string, err error) {
	if file == "" {
		return nil, errors.New("the simulator has no interfaces file: name one with --interfaces")
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	inEntry := false
	for line := range strings.Lines(string(text)) {
		switch words := strings.Fields(line); {
		case len(words) == 0 || line[0] == '#':
		case line[0] != ' ' && line[0] != '\t':
			inEntry = words[0] == server
		case inEntry && len(words) == 5 && words[0] == "query" && words[1] == "tcp":
			addresses = append(addresses, net.JoinHostPort(words[3], words[4]))
		}
	}
	if addresses == nil {
		return nil, fmt.Errorf("%s has no query line for %s", file, server)
	}
	return addresses, nil
}
