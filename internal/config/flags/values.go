package flags

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Each type here is a pflag.Value.

type address struct{ value *netip.Addr }

func (address) Type() string { return "ip" }

func (a address) String() string {
	if !a.value.IsValid() {
		return ""
	}
	return a.value.String()
}

func (a address) Set(text string) (err error) {
	if *a.value, err = netip.ParseAddr(strings.TrimSpace(text)); err != nil {
		return errors.New("it must be an IP address")
	}
	return nil
}

type port struct{ value *int }

func (port) Type() string     { return "port" }
func (p port) String() string { return strconv.Itoa(*p.value) }

func (p port) Set(text string) error {
	number, err := strconv.ParseUint(text, 10, 16)
	*p.value = int(number)
	if err != nil {
		return errors.New("it must be a number from 0 to 65535")
	}
	return nil
}

// An optionalInt stays nil unless it is given.
type optionalInt struct{ value **int }

func (optionalInt) Type() string { return "int" }

func (o optionalInt) String() string {
	if *o.value == nil {
		return ""
	}
	return strconv.Itoa(**o.value)
}

func (o optionalInt) Set(text string) error {
	number, err := strconv.Atoi(text)
	if err != nil {
		return errors.New("it must be a whole number")
	}
	*o.value = &number
	return nil
}

type seconds struct{ value *time.Duration }

func (seconds) Type() string     { return "int" }
func (s seconds) String() string { return strconv.Itoa(int(s.value.Seconds())) }

func (s seconds) Set(text string) error {
	number, err := strconv.ParseUint(text, 10, 31)
	*s.value = time.Duration(number) * time.Second
	if err != nil || number == 0 {
		return errors.New("it must be a positive number of seconds")
	}
	return nil
}

type positiveDuration struct{ value *time.Duration }

func (positiveDuration) Type() string { return "duration" }

func (d positiveDuration) String() string {
	if *d.value == 0 {
		return ""
	}
	return d.value.String()
}

func (d positiveDuration) Set(text string) (err error) {
	if *d.value, err = time.ParseDuration(text); err != nil || *d.value <= 0 {
		return errors.New("it must be a time above zero, such as 1s or 2h")
	}
	return nil
}

type byteSize struct{ value *int }

func (byteSize) Type() string { return "size" }
func (b byteSize) String() string {
	return resource.NewQuantity(int64(*b.value), resource.BinarySI).String()
}

func (b byteSize) Set(text string) error {
	size, err := resource.ParseQuantity(text)
	*b.value = int(size.Value())
	if err != nil || *b.value <= 0 {
		return errors.New("it must be a size, such as 64Mi")
	}
	return nil
}

type choice struct {
	value   *string
	options []string
}

func (choice) Type() string     { return "string" }
func (c choice) String() string { return *c.value }

func (c choice) Set(text string) error {
	*c.value = text
	if !slices.Contains(c.options, text) {
		return fmt.Errorf("it must be one of %s", strings.Join(c.options, ", "))
	}
	return nil
}

// settings are key=value pairs, with commas between. A repeated flag adds to them.
type settings struct{ value *map[string]string }

func (settings) Type() string   { return "key=value,..." }
func (settings) String() string { return "" }

func (s settings) Set(text string) error {
	if *s.value == nil {
		*s.value = map[string]string{}
	}
	for pair := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(pair) != "" {
			key, value, _ := strings.Cut(pair, "=")
			(*s.value)[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return nil
}

type serviceRanges struct{ value *[]netip.Prefix }

func (serviceRanges) Type() string { return "cidr[,cidr]" }

func (s serviceRanges) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(*s.value), "[]"), " ", ",")
}

func (s serviceRanges) Set(text string) error {
	var ranges []netip.Prefix
	for part := range strings.SplitSeq(text, ",") {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(part))
		if err != nil || prefix.Addr().BitLen()-prefix.Bits() < 3 {
			return errors.New("each range must be a CIDR of at least 8 addresses, such as 10.96.0.0/16")
		}
		ranges = append(ranges, prefix.Masked())
	}
	if len(ranges) > 2 || len(ranges) == 2 && ranges[0].Addr().Is4() == ranges[1].Addr().Is4() {
		return errors.New("there may be one range, or one each of IPv4 and IPv6")
	}
	*s.value = ranges
	return nil
}
