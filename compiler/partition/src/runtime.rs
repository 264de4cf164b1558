//! Calls of `runtime/cluster`.

use saccade_ir::*;

pub const PREFIX: &str = "sac_mpi_";

/// A call that is being put together. Its arguments are in the order in which they are added.
pub struct Call<'b> {
    builder: &'b mut Builder,
    external: External,
    results: Vec<Value>,
}

/// All processes must make the same calls in the same order, so each is an effect.
pub fn call<'b>(builder: &'b mut Builder, name: &str, arguments: &[Value]) -> Call<'b> {
    let external = External {
        symbol: format!("{PREFIX}{name}").into(),
        header: None,
        form: ExternalForm::Cluster,
        effect: Effect::Ordered,
        arguments: arguments.iter().copied().map(Argument::In).collect(),
        returned: None,
        destructors: Vec::new(),
    };
    Call {
        builder,
        external,
        results: Vec::new(),
    }
}

impl Call<'_> {
    fn result(&mut self, ty: Type, destructor: Option<&str>) -> usize {
        self.results.push(self.builder.fresh(ty));
        self.external.destructors.push(destructor.map(Into::into));
        self.results.len() - 1
    }

    fn out(&mut self, ty: Type, destructor: Option<&str>) -> Value {
        let at = self.result(ty, destructor);
        self.external.arguments.push(Argument::Out(at));
        self.results[at]
    }

    pub fn argument(mut self, argument: Argument) -> Self {
        self.external.arguments.push(argument);
        self
    }

    /// Passes the address of a scalar and then its size, and gives the scalar's new value.
    pub fn changing(mut self, scalar: Value) -> Value {
        let at = self.result(self.builder.ty(scalar).clone(), None);
        let bytes = self
            .builder
            .index(self.builder.element(scalar).bytes() as i64);
        self.external
            .arguments
            .extend([Argument::InOut(scalar, at), Argument::In(bytes)]);
        self.finish()[0]
    }

    pub fn finish(self) -> Vec<Value> {
        self.builder
            .push(Op::External(Box::new(self.external)), self.results.clone());
        self.results
    }

    pub fn returning(mut self, ty: Type) -> Value {
        self.external.returned = Some(self.result(ty, None));
        self.finish()[0]
    }

    pub fn indices<const COUNT: usize>(mut self) -> [Value; COUNT] {
        let indices = [(); COUNT].map(|()| self.out(Type::INDEX, None));
        self.finish();
        indices
    }

    pub fn array(mut self, ty: Type) -> Value {
        self.out(ty, None);
        self.finish()[0]
    }

    pub fn handle(mut self, destructor: &str) -> Value {
        self.out(Type::Handle, Some(destructor));
        self.finish()[0]
    }

    /// The handle of an array that may be cut.
    pub fn cut(self) -> Value {
        self.handle("sac_mpi_free")
    }

    /// The first row of a window, and its elements. They are those of an array of type `whole`, but along `axis`.
    pub fn window(mut self, whole: &Type, axis: usize) -> (Value, Value) {
        let (first, count) = (self.out(Type::INDEX, None), self.out(Type::INDEX, None));
        let elements = self.out(crate::shapes::with_extent(whole, axis, count), None);
        self.finish();
        (first, elements)
    }
}

/// The same handle. A function that does this with a parameter owns that, and so may find the elements unique.
pub fn taken(builder: &mut Builder, cut: Value) -> Value {
    builder.push_one(Op::Hide(cut), Type::Handle)
}

/// Gives every process the scalar or array that one has. It must follow an agreement.
pub fn shared(builder: &mut Builder, from: Value, value: Value) -> Value {
    let ty = builder.ty(value).clone();
    if !ty.is_counted() {
        return call(builder, "share_scalar", &[from]).changing(value);
    }
    let bytes = crate::shapes::bytes(builder, &ty, 0);
    call(builder, "share_array", &[from, value, bytes]).array(ty)
}
