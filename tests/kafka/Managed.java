import java.util.List;
import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Keeps settings to itself, as managed clusters do. It names one of them, and not the other. */
public class Managed implements CreateTopicPolicy {
    public void validate(RequestMetadata request) {
        if (!request.topic().startsWith("managed.")) return;
        for (String name : List.of("min.insync.replicas", "segment.ms")) {
            if (request.configs().containsKey(name)) throw new PolicyViolationException(name + " is protected");
        }
        if (request.configs().containsKey("segment.bytes")) throw new PolicyViolationException("not allowed");
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
