package ase

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// Filter is a table's `where`. It is made only of the table's own columns,
// constants, operators and functions that always give the same result, so it
// judges a row alike in the copy and in every change, and it cannot be more
// than a condition. Its grammar and types are left for the server to check.
type Filter struct {
	tokens []filterToken
}

type filterToken struct {
	text string
	// column is a position in the definition's columns, or -1.
	column int
}

const (
	maxFilterBytes = 16 << 10
	maxFilterDepth = 32
)

var (
	filterLexeme = regexp.MustCompile(`^(?:'(?:[^']|'')*'|\[[^\]]+\]|0[xX][0-9a-fA-F]+|\$?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|` +
		`[\pL_][\pL\pN_$#@]*|--|/\*|<>|!=|<=|>=|!<|!>|\|\||[-+*/%&|^~<>=(),])`)
	filterWord = regexp.MustCompile(`^[\pL_]`)

	filterKeywords  = strings.Fields("and or not in is null like between escape case when then else end as")
	filterFunctions = strings.Fields(`abs ascii cast ceiling char char_length charindex coalesce convert datalength dateadd datediff
		datepart day floor isnull left len lower ltrim month nullif patindex power replicate reverse right round rtrim sign space
		sqrt str str_replace stuff substring upper year`)
	filterTypes = strings.Fields(`bigdatetime bigint bigtime binary bit char date datetime decimal double float int integer money nchar
		numeric nvarchar precision real smalldatetime smallint smallmoney time tinyint unichar univarchar unsigned varbinary varchar`)
	datePartFunctions = []string{"dateadd", "datediff", "datepart"}
	dateParts         = strings.Fields(`year yy quarter qq month mm week wk day dd dayofyear dy hour hh minute mi second ss
		millisecond ms microsecond us`)
)

// TableFilter parses the table's filter. It is nil when there is none.
func TableFilter(t *pipeline.Table) (*Filter, error) {
	if strings.TrimSpace(t.Settings.Where) == "" {
		return nil, nil
	}
	f, err := parseFilter(t.Settings.Where, t.Definition)
	if err != nil {
		return nil, t.Errorf("where: %v", err)
	}
	return f, nil
}

func parseFilter(text string, def *pipeline.Definition) (*Filter, error) {
	lexemes, err := lexFilter(text)
	if err != nil {
		return nil, err
	}
	word := func(i int) string {
		if i < 0 || i >= len(lexemes) {
			return ""
		}
		return strings.ToLower(lexemes[i])
	}
	f := &Filter{}
	inType := false
	for i, lexeme := range lexemes {
		token := filterToken{text: lexeme, column: -1}
		inType = slices.Contains(filterTypes, word(i)) && (inType || word(i-1) == "as" || word(i-2) == "convert")
		switch {
		case inType, slices.Contains(filterKeywords, word(i)):
		case slices.Contains(datePartFunctions, word(i-2)) && word(i-1) == "(" && slices.Contains(dateParts, word(i)):
		case !filterWord.MatchString(lexeme) && lexeme[0] != '[':
		case word(i+1) == "(":
			if !slices.Contains(filterFunctions, word(i)) {
				return nil, fmt.Errorf("%s() is not known to give the same result for the same row every time; use only %s",
					lexeme, strings.Join(filterFunctions, ", "))
			}
		default:
			name := strings.TrimSuffix(strings.TrimPrefix(lexeme, "["), "]")
			if token.column = def.FindColumn(name); token.column < 0 || !quotable(name) {
				return nil, fmt.Errorf("%q is not a column of the table (the nearest is %s); a filter may name only the table's own columns, with no subquery",
					name, def.NearestColumn(name))
			}
		}
		f.tokens = append(f.tokens, token)
	}
	return f, nil
}

func lexFilter(text string) ([]string, error) {
	if len(text) > maxFilterBytes {
		return nil, fmt.Errorf("it is longer than the limit of %d bytes", maxFilterBytes)
	}
	var lexemes []string
	depth := 0
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimSpace(text) {
		lexeme := filterLexeme.FindString(text)
		switch lexeme {
		case "":
			return nil, unexpected(text)
		case "--", "/*":
			return nil, errors.New("remove the SQL comment")
		case "(":
			if depth++; depth > maxFilterDepth {
				return nil, fmt.Errorf("it is nested deeper than the limit of %d parentheses", maxFilterDepth)
			}
		case ")":
			if depth--; depth < 0 {
				return nil, errors.New("it has a ) that closes nothing")
			}
		}
		lexemes, text = append(lexemes, lexeme), text[len(lexeme):]
	}
	if depth > 0 {
		return nil, errors.New("it has a ( that is not closed")
	}
	return lexemes, nil
}

func unexpected(rest string) error {
	switch rest[0] {
	case '\'':
		return errors.New("it has a string that is not closed")
	case '"':
		return errors.New("put strings in single quotes, and odd column names in [brackets]")
	case '.':
		return errors.New("write columns without their table's name")
	default:
		return fmt.Errorf("%.20q cannot be part of it; write one condition on the table's own columns", rest)
	}
}

// Columns lists the columns that the filter names, as positions in the
// definition. A nil filter names none.
func (f *Filter) Columns() []int {
	if f == nil {
		return nil
	}
	var columns []int
	for _, t := range f.tokens {
		if t.column >= 0 && !slices.Contains(columns, t.column) {
			columns = append(columns, t.column)
		}
	}
	return columns
}

// SQL gives the condition in parentheses, with each column as column spells it.
func (f *Filter) SQL(column func(defined int) string) string {
	parts := make([]string, len(f.tokens))
	for i, t := range f.tokens {
		if parts[i] = t.text; t.column >= 0 {
			parts[i] = column(t.column)
		}
	}
	return "(" + strings.Join(parts, " ") + ")"
}
