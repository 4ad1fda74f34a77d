package authz

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/apis/apiserver"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"k8s.io/apiserver/pkg/apis/apiserver/validation"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	authorizationcel "k8s.io/apiserver/pkg/authorization/cel"

	"github.com/keelson/keelson/internal/encoding/configfile"
)

// follow keeps the chain as its AuthorizationConfiguration says. Only webhooks may come and go.
func (c *Chain) follow(config Config, files configfile.Watcher) error {
	var lasting sets.Set[string]
	compiler := authorizationcel.NewDefaultCompiler()
	return files.Follow(func() error {
		file, err := readConfiguration(config.File, compiler)
		if err != nil {
			return err
		}
		list, builtIn := field.NewPath("authorizers"), sets.New[string]()
		links := make([]link, len(file.Authorizers))
		for i, entry := range file.Authorizers {
			if entry.Webhook != nil {
				links[i], err = c.configuredRemote(entry.Name, entry.Webhook, compiler)
			} else {
				builtIn.Insert(string(entry.Type))
				links[i], err = c.newLink(string(entry.Type), config)
			}
			if err != nil {
				return configfile.Invalid(config.File, field.ErrorList{field.Invalid(list.Index(i), entry.Name, err.Error())})
			}
		}
		if lasting != nil && !lasting.Equal(builtIn) {
			return configfile.Invalid(config.File, field.ErrorList{
				field.Forbidden(list, fmt.Sprintf("besides webhooks, the types must stay %v until a restart", sets.List(lasting))),
			})
		}
		lasting = builtIn
		c.setLinks(links)
		return nil
	}, config.File)
}

func readConfiguration(path string, compiler authorizationcel.Compiler) (*apiserver.AuthorizationConfiguration, error) {
	var written apiserverv1.AuthorizationConfiguration // the three versions have the same structure
	if err := configfile.Read(path, &written); err != nil {
		return nil, err
	}
	apiserverv1.SetObjectDefaults_AuthorizationConfiguration(&written)
	file := &apiserver.AuthorizationConfiguration{}
	if err := errors.Join(
		configfile.RequireServerKind(path, written.TypeMeta, "AuthorizationConfiguration"),
		apiserverv1.Convert_v1_AuthorizationConfiguration_To_apiserver_AuthorizationConfiguration(&written, file, nil),
	); err != nil {
		return nil, err
	}
	errs := validation.ValidateAuthorizationConfiguration(compiler, nil, file, sets.New(modes()...), sets.New("Webhook"))
	return file, configfile.Invalid(path, errs)
}

func (c *Chain) configuredRemote(name string, config *apiserver.WebhookConfiguration, compiler authorizationcel.Compiler) (*remote, error) {
	if config.ConnectionInfo.KubeConfigFile == nil {
		return nil, errors.New("connectionInfo.type must be KubeConfigFile")
	}
	settings := Webhook{File: *config.ConnectionInfo.KubeConfigFile, Version: config.SubjectAccessReviewVersion}
	if config.CacheAuthorizedRequests {
		settings.AllowedTTL = config.AuthorizedTTL.Duration
	}
	if config.CacheUnauthorizedRequests {
		settings.RefusedTTL = config.UnauthorizedTTL.Duration
	}
	hook, err := c.newRemote(name, settings)
	if err != nil {
		return nil, err
	}
	hook.timeout = config.Timeout.Duration
	if config.FailurePolicy == apiserver.FailurePolicyDeny {
		hook.onFailure = authorizer.DecisionDeny
	}
	var errs field.ErrorList
	hook.conditions, errs = validation.ValidateAndCompileMatchConditions(compiler, config.MatchConditions)
	if hook.conditions != nil {
		hook.conditions.Metrics = authorizationcel.NoopMatcherMetrics{}
	}
	return hook, errs.ToAggregate()
}
