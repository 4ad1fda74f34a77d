package authn

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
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
		if line, _ := reader.FieldPos(0); len(record) < 3 || record[0] == "" {
			return nil, fmt.Errorf(`%s:%d: a line must be token,user,uid and optionally ,"group1,group2"`, path, line)
		}
		who := &user.DefaultInfo{Name: record[1], UID: record[2]}
		if len(record) > 3 {
			who.Groups = strings.Split(record[3], ",")
		}
		tokens[record[0]] = authenticated(who)
	}
}
