package rejoinder.tests;

import io.apicurio.common.apps.config.DynamicConfigPropertyList;
import java.util.List;
import javax.enterprise.inject.Produces;
import javax.inject.Singleton;

/** The excluded config index lists the settings that may change while the registry runs. The tests need none. */
public class FixedSettings {
    @Produces
    @Singleton
    DynamicConfigPropertyList changeable() {
        return new DynamicConfigPropertyList(List.of());
    }
}
