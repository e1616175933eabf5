import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.*;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.*;

/** Lets a broker take what MSK takes: a request to connect in eu-west-1, signed by SigV4 with one known secret. */
public class MskTokens implements AuthenticateCallbackHandler {
    record Token(String value, long lifetimeMs) implements OAuthBearerToken {
        public Set<String> scope() { return Set.of(); }
        public String principalName() { return "role"; }
        public Long startTimeMs() { return null; }
    }

    public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> entries) {}

    public void close() {}

    public void handle(Callback[] callbacks) {
        for (Callback callback : callbacks) {
            if (callback instanceof OAuthBearerValidatorCallback asked) {
                if (isSigned(asked.tokenValue())) {
                    asked.token(new Token(asked.tokenValue(), System.currentTimeMillis() + 900_000));
                } else {
                    asked.error("invalid_token", null, null);
                }
            }
        }
    }

    static boolean isSigned(String token) {
        try {
            TreeMap<String, String> query = new TreeMap<>();
            for (String pair : new URI(new String(Base64.getUrlDecoder().decode(token))).getRawQuery().split("&")) {
                query.put(pair.split("=")[0], pair.split("=")[1]);
            }
            String signature = query.remove("X-Amz-Signature"), time = query.get("X-Amz-Date");
            query.remove("User-Agent");
            List<String> pairs = query.entrySet().stream().map(Object::toString).toList();
            String host = "host:kafka.eu-west-1.amazonaws.com";
            String request = String.join("\n", "GET", "/", String.join("&", pairs), host, "", "host", hash(""));
            String scope = time.substring(0, 8) + "/eu-west-1/kafka-cluster/aws4_request";
            byte[] key = "AWS4c0rrect-h0rse".getBytes();
            for (String part : scope.split("/")) {
                key = sign(key, part);
            }
            byte[] expected = sign(key, String.join("\n", "AWS4-HMAC-SHA256", time, scope, hash(request)));
            return query.get("Action").equals("kafka-cluster%3AConnect")
                && HexFormat.of().formatHex(expected).equals(signature);
        } catch (Exception malformed) {
            return false;
        }
    }

    static String hash(String text) throws Exception {
        return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(text.getBytes()));
    }

    static byte[] sign(byte[] key, String text) throws Exception {
        Mac mac = Mac.getInstance("HmacSHA256");
        mac.init(new SecretKeySpec(key, "HmacSHA256"));
        return mac.doFinal(text.getBytes(StandardCharsets.UTF_8));
    }
}
