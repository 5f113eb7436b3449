package secret

import (
	"slices"
	"strings"
)

// kind is what a name says of its value.
type kind int

const (
	harmless kind = iota
	password
	// key is for the names that also serve for files and small numbers.
	key
	// header is for the values that may be several words.
	header
)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

var (
	// secretEndings may be the end of a longer word, as in PGPASSWORD.
	secretEndings = []struct {
		endings []string
		kind
	}{
		{strings.Fields("password passwords passwd passphrase passcode pwd secret token"), password},
		{strings.Fields("authorization cookie"), header},
		{strings.Fields("pass credential credentials secrets apikey apikeys accesskey secretkey privatekey authkey"), key},
		{strings.Fields("accountkey masterkey licensekey signingkey encryptionkey sshkey appkey masterauth signature sessionid"), key},
	}
	secretWords = setOf("key pw auth creds sig jwt bearer pat psk otp pin passin passout salt")
	lookalikes  = setOf("bypass compass askpass subpass multipass oldpwd")
	// secretParameters are secret only in a URL, and from shortestTicket bytes on, unlike ?code=US.
	secretParameters = setOf("code session sid ticket")

	// qualifiers before the last word make it something else, as in --no-password and --sort-key.
	qualifiers = setOf(`no ask skip use with without enable disable show prompt max min num per eos bos pad unk mask
		sort primary foreign partition public pub cache routing hot row group input output label metric proxy`)
	// properties after a secret's name make the value a fact about it, as in --password-file.
	properties = setOf(`file files path dir directory folder stdin fd env var name names id ids url uri endpoint host port
		store storage type mode method format length len size bits count limit ttl timeout expiry expiration lifetime age
		policy provider backend manager command cmd helper prefix header field param user username auth authentication
		encryption algorithm alg enabled required reset rotation interval ref arn version budget cache issuer audience`)
)

const (
	// longestName is beyond any real one.
	longestName    = 128
	shortestTicket = 6
)

// classify judges the name of an option, a variable, a parameter or a field by its words.
func classify(name string) kind {
	if len(name) > longestName || name == "PWD" {
		return harmless
	}
	words := splitWords(name)
	if len(words) == 0 {
		return harmless
	}
	last, before := words[len(words)-1], words[:len(words)-1]
	kind := classifyWord(last)
	if len(before) > 0 && (before[len(before)-1]+last == "passphrase" || before[len(before)-1]+last == "secretid") {
		kind = password
	}
	switch {
	case kind != harmless && len(before) > 0 && isQualifier(before[len(before)-1], last):
		return harmless
	case kind != harmless || properties[last]:
		return kind
	}
	// These are names such as SECRET_KEY_BASE, DB_PASSWORD_PROD and --api-keys.
	isVariable := name == strings.ToUpper(name)
	for i, word := range words {
		isKey := i > 0 && slices.Contains([]string{"api", "access", "auth", "private"}, words[i-1]) &&
			slices.Contains([]string{"key", "keys", "token", "tokens"}, word)
		if isKey || classifyWord(word) == password && (word != "token" || isVariable || last == "value") {
			return key
		}
	}
	return harmless
}

func isQualifier(word, last string) bool {
	// Only nginx's proxy_pass is no password; and a cache or a group may well have one.
	switch word {
	case "proxy":
		return last == "pass"
	case "cache", "group", "primary", "input", "output":
		return last == "key"
	}
	return qualifiers[word]
}

func classifyWord(word string) kind {
	if secretWords[word] {
		return key
	}
	for _, group := range secretEndings {
		endsWord := func(ending string) bool { return strings.HasSuffix(word, ending) }
		if !lookalikes[word] && slices.ContainsFunc(group.endings, endsWord) {
			return group.kind
		}
	}
	return harmless
}

// splitWords cuts a name at all but letters, and where its case rises. The words are in lower case.
func splitWords(name string) (words []string) {
	start := 0
	for i := range len(name) + 1 {
		isEnd := i == len(name) || !isLetter(name[i])
		if !isEnd && (i == 0 || name[i] > 'Z' || name[i-1] <= 'Z') {
			continue
		}
		if i > start {
			words = append(words, strings.ToLower(name[start:i]))
		}
		start = i
		if isEnd {
			start++
		}
	}
	return words
}

// shortOptions are the letters by which one program takes a secret.
type shortOptions struct {
	// password takes it in the same word or the next, attached only in the same, and login after a user's name.
	password, attached, login string
	// once is for a program that runs another, whose options mean something else.
	once bool
	// oracle is for a program that takes USER/PASSWORD.
	oracle bool
	// runsAsUser is for a program whose --user takes USER:GROUP.
	runsAsUser bool
	// command is a word that a password follows.
	command string
}

var programs = func() map[string]shortOptions {
	all := map[string]shortOptions{}
	for names, options := range map[string]shortOptions{
		"mysql mysqldump mysqladmin mysqlimport mysqlcheck mysqlshow mysqlbinlog mysqlslap mysqlpump": {attached: "p"},
		"mariadb mariadb-dump mariadb-admin mariadb-import mariadb-check 7z 7za 7zz rar unrar":        {attached: "p"},
		"mongo mongosh mongodump mongorestore mongoexport mongoimport mongostat mongotop":             {password: "p"},
		"cqlsh cypher-shell rabbitmqadmin mydumper myloader login":                                    {password: "p"},
		"redis-cli redis-benchmark valkey-cli valkey-benchmark keydb-cli memtier_benchmark":           {password: "a", command: "auth"},
		"sqlcmd bcp mosquitto_pub mosquitto_sub ipmitool zip unzip":                                   {password: "P"}, //nolint:misspell // it is the program's name
		"ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami":                                         {password: "w"},
		"snmpget snmpwalk snmpbulkwalk snmpset":                                                       {password: "cAX"},

		"ldappasswd":          {password: "was"},
		"openssl":             {password: "kK"},
		"ssh-keygen":          {password: "NP"},
		"sshpass":             {password: "p", once: true},
		"curl":                {password: "b", login: "uU"},
		"lftp etcdctl":        {login: "u"},
		"ab":                  {login: "AP"},
		"smbclient rpcclient": {login: "U"},
		"http https xh":       {login: "a"},

		"sqlplus sqlldr expdp impdp rman": {oracle: true},
		"docker podman nerdctl":           {runsAsUser: true},
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = options
		}
	}
	return all
}()
