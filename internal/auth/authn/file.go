package authn

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/apis/apiserver"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"k8s.io/apiserver/pkg/apis/apiserver/validation"
	authenticationcel "k8s.io/apiserver/pkg/authentication/cel"
	"k8s.io/apiserver/plugin/pkg/authenticator/token/oidc"

	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/encoding/configfile"
)

// addIssuers applies the --oidc flags or the AuthenticationConfiguration, if there are any.
func (a *Authenticator) addIssuers(ctx context.Context, config Config, files configfile.Watcher, network egress.Network) error {
	if config.File == "" && !config.OIDC.Given {
		return nil
	}
	outside := &issuers{reserved: a.Accounts.Issuers(), network: network, metrics: a.metrics}
	a.addLookup(outside.lookup)
	if config.OIDC.Given {
		if err := config.OIDC.follow(ctx, outside, files); err != nil || config.File == "" {
			return err
		}
	}
	var first *apiserver.AuthenticationConfiguration
	err := files.Follow(func() error {
		file, err := a.readConfiguration(config.File, outside.reserved, network)
		if err != nil {
			return err
		}
		var conflict *field.Error
		switch {
		case len(file.JWT) > 0 && config.OIDC.Given:
			conflict = field.Forbidden(field.NewPath("jwt"), "the --oidc flags are set too: use one or the other")
		case file.Anonymous != nil && config.AnonymousGiven:
			conflict = field.Forbidden(field.NewPath("anonymous"), "--anonymous-auth is set too: use one or the other")
		case first == nil:
			first = file
		case !reflect.DeepEqual(file.Anonymous, first.Anonymous):
			conflict = field.Forbidden(field.NewPath("anonymous"), "a change to it needs a restart")
		}
		if conflict != nil {
			return configfile.Invalid(config.File, field.ErrorList{conflict})
		}
		if config.OIDC.Given {
			return nil
		}
		return outside.replace(ctx, file.JWT, oidc.AllValidSigningAlgorithms())
	}, config.File)
	if err != nil {
		return fmt.Errorf("--authentication-config: %w", err)
	}
	if rule := first.Anonymous; rule != nil {
		a.anonymous = anonymity{enabled: rule.Enabled}
		for _, condition := range rule.Conditions {
			a.anonymous.paths = append(a.anonymous.paths, condition.Path)
		}
	}
	return nil
}

func (a *Authenticator) readConfiguration(path string, reservedIssuers []string, network egress.Network) (*apiserver.AuthenticationConfiguration, error) {
	var written apiserverv1.AuthenticationConfiguration // the three versions have the same structure
	if err := configfile.Read(path, &written); err != nil {
		return nil, err
	}
	file := &apiserver.AuthenticationConfiguration{}
	if err := errors.Join(
		configfile.RequireServerKind(path, written.TypeMeta, "AuthenticationConfiguration"),
		apiserverv1.Convert_v1_AuthenticationConfiguration_To_apiserver_AuthenticationConfiguration(&written, file, nil),
	); err != nil {
		return nil, err
	}
	errs := validation.ValidateAuthenticationConfiguration(authenticationcel.NewDefaultCompiler(), file, reservedIssuers)
	for i, jwt := range file.JWT {
		at, selection := field.NewPath("jwt").Index(i).Child("issuer", "egressSelectorType"), egress.Selection(jwt.Issuer.EgressSelectorType)
		switch {
		case selection == egress.Direct:
		case !a.level.Enabled("StructuredAuthenticationConfigurationEgressSelector"):
			errs = append(errs, field.Forbidden(at, "the feature gate StructuredAuthenticationConfigurationEgressSelector is off"))
		case !network.Selects(selection):
			errs = append(errs, field.Invalid(at, selection, "--egress-selector-config-file has no such selection"))
		}
	}
	return file, configfile.Invalid(path, errs)
}
