package authn

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"k8s.io/apiserver/pkg/authentication/user"
)

// readTokenFile reads lines of the form: token,user,uid,"group1,group2".
func readTokenFile(path string) (map[string]user.Info, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	reader := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	reader.FieldsPerRecord = -1
	tokens := map[string]user.Info{}
	for {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return tokens, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if strings.TrimSpace(strings.Join(record, "")) == "" {
			continue
		}
		who, err := userOfRecord(record)
		if err != nil {
			line, _ := reader.FieldPos(0)
			return nil, fmt.Errorf("%s: line %d: %w", path, line, err)
		}
		tokens[record[0]] = authenticated(who)
	}
}

// userOfRecord never quotes the record in an error, since it holds a token.
func userOfRecord(record []string) (*user.DefaultInfo, error) {
	if len(record) < 3 || record[0] == "" || record[1] == "" {
		return nil, errors.New(`a line must be token,user,uid and optionally ,"group1,group2"`)
	}
	who := &user.DefaultInfo{Name: record[1], UID: record[2]}
	if len(record) > 3 {
		who.Groups = strings.FieldsFunc(record[3], func(r rune) bool { return r == ',' })
	}
	// Kept, a space would make a name that no binding has. Trimmed, it could give rights that kube-apiserver does not.
	if slices.ContainsFunc(slices.Concat(record[:2], who.Groups), func(text string) bool { return text != strings.TrimSpace(text) }) {
		return nil, errors.New("the token, the user or a group begins or ends with a space: remove it")
	}
	return who, nil
}
